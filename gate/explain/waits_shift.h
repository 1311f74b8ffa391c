/* Compares a figure of the baseline's runs with the candidate's. No state. */
#ifndef TD_GATE_WAITS_SHIFT_H
#define TD_GATE_WAITS_SHIFT_H

#include "gate/result/waits.h"

struct td_wait_runs {
    const GArray *weighted; /* of struct td_weighted_run */
    const GArray *splits;   /* of struct td_run_split, for the same runs */
};

static inline const struct td_run_split *td_split_of(const struct td_wait_runs *runs, guint run)
{
    return &g_array_index(runs->splits, struct td_run_split, run);
}

/* A value for each run, all NaN, which leaves a run out. The caller frees it. */
double *td_run_values(const struct td_wait_runs *runs);

/* `tests` is how many such figures are looked at, which share the chance of a false claim. Only
 * models with values on both sides count; without any, the figures are NaN. */
struct td_shift td_shift_of(const struct td_wait_runs *runs, const double *values, size_t tests);

#endif
