/* Chooses and writes the rows of by_wait.h. The decoding thread only. */
#ifndef TD_WAIT_ROWS_H
#define TD_WAIT_ROWS_H

#include "codec/metrics/by_wait.h"

/* All of one subject and name. */
struct td_wait_sums {
    enum td_wait_subject subject;
    struct td_bytes name;
    const struct td_process *process; /* NULL if unknown or several */
    int64_t count;
    struct td_split split;
    double importance; /* among those of its subject */
};

struct td_wait_summary {
    struct td_wait_sums **sums; /* which are reordered */
    size_t count;
    uint64_t switches;
    bool marks_interrupts;
};

void td_wait_rows_write(struct td_trace *trace, const struct td_wait_summary *summary);

/* Lengths come from the input, and many can overlap. */
static inline int64_t td_add_times(int64_t a, int64_t b)
{
    int64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) || sum > INT64_MAX / 8 ? INT64_MAX / 8 : sum;
}

#endif
