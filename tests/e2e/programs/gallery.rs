// Spends its time in inlined functions, in libc, and in callbacks from libc.
use std::collections::BTreeMap;
use std::ffi::c_void;

extern "C" {
    fn qsort(keys: *mut c_void, count: usize, size: usize, compare: extern "C" fn(&u64, &u64) -> i32);
}

fn mix(x: u64) -> u64 {
    (x ^ x >> 31).wrapping_mul(0x9e3779b97f4a7c15)
}

extern "C" fn compare(a: &u64, b: &u64) -> i32 {
    mix(*a).cmp(&mix(*b)) as i32
}

#[inline(never)]
fn arrange(seed: u64) -> u64 {
    let mut keys: Vec<u64> = (seed..seed + 4000).map(mix).collect();
    unsafe { qsort(keys.as_mut_ptr().cast(), keys.len(), 8, compare) };
    keys.iter().fold(0, |sum, key| (0..20).fold(sum, |x, _| mix(x ^ key)))
}

#[inline(never)]
fn label(seed: u64) -> usize {
    let mut counts = BTreeMap::new();
    for i in 0..1500 {
        *counts.entry(format!("photo number {}", mix(seed + i) % 900)).or_insert(0) += 1;
    }
    counts.len()
}

fn main() {
    let sum = (0..150).fold(0, |sum, round| sum ^ arrange(round) ^ label(round) as u64);
    std::process::exit((sum == 0) as i32);
}
