// Spends its time in inlined functions, in libc, and in callbacks from libc.
package main

/*
#include <stdlib.h>

static int compare(const void *a, const void *b) {
	unsigned long x = *(const unsigned long *)a, y = *(const unsigned long *)b;
	return (x > y) - (x < y);
}

static void sort(unsigned long *keys, size_t count) { qsort(keys, count, sizeof *keys, compare); }
*/
import "C"

var sink uint64

func mix(x uint64) uint64 { return (x ^ x>>31) * 0x9e3779b97f4a7c15 }

type random struct{ state uint64 }

func (r *random) next() uint64 {
	r.state = mix(r.state + 1)
	return r.state
}

//go:noinline
func arrange(r *random) {
	keys := make([]C.ulong, 900000)
	for i := range keys {
		keys[i] = C.ulong(r.next())
	}
	C.sort(&keys[0], C.size_t(len(keys)))
}

//go:noinline
func label(r *random) {
	counts := map[uint64]int{}
	for i := 0; i < 30000; i++ {
		counts[r.next()%900]++
	}
	sink = uint64(len(counts))
}

func main() {
	r := random{1}
	arrange(&r)
	for round := 0; round < 350; round++ {
		label(&r)
	}
}
