/* The two files in which a JIT compiler tells profilers where its code is: perf-PID.map, and
 * jit-PID.dump. Both are appended to while the program runs, so either may end anywhere.
 *
 * Names borrow from the file, and the list lives on the heap. No state. */
#ifndef TD_SYMBOLS_JIT_H
#define TD_SYMBOLS_JIT_H

#include "base/error.h"
#include "base/heap.h"

struct td_jit_code {
    uint64_t start, size; /* it is not empty, and does not wrap around */
    uint64_t time;        /* from when it is there; 0 if the file does not say */
    struct td_bytes name;
};

struct td_jit_file {
    TD_VEC(struct td_jit_code) code; /* in the file's order */
    bool is_monotonic;               /* times are CLOCK_MONOTONIC's */
    uint64_t bad_records, cut_bytes;
};

/* Both stop early if the heap is over its budget, and fail if the file is of another kind. */
typedef bool td_jit_reader(struct td_heap *heap, struct td_bytes file, struct td_jit_file *out,
                           struct td_error *err);
td_jit_reader td_jit_map_read, td_jit_dump_read;

#endif
