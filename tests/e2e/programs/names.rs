// Each kind of Rust function, to build with and without `--cfg inlined`.
use std::hint::black_box;

macro_rules! either {
    ($function:item) => {
        #[cfg_attr(inlined, inline(always))]
        #[cfg_attr(not(inlined), inline(never))]
        $function
    };
}

struct Cache<T>(T);

either! { fn plain() { black_box(1); } }
either! { fn generic<T>(value: T) { black_box((value, 2)); } }

impl<T> Cache<T> {
    either! { fn get(&self) { black_box((self, 3)); } }
}

impl<T> Drop for Cache<T> {
    either! { fn drop(&mut self) { black_box((self, 4)); } }
}

fn main() {
    plain();
    generic(1u8);
    generic("text");
    Cache(1).get();
}
