/* Estimates the level of a baseline and of a candidate, and the noise of both, on one device model.
 * Values are on the scale that is compared: logarithms, as a rule. No state. */
#ifndef TD_ESTIMATE_H
#define TD_ESTIMATE_H

#include "gate/stats/summary.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    TD_COMPARED_GROUPS = 2,
};

struct td_sample {
    const struct td_group *groups; /* the baseline, the candidate, then earlier builds in order */
    size_t group_count;
    double resolution; /* the step between values that can occur, or 0 */
};

/* A variance, and the degrees of freedom that it was estimated with; both 0 if unknown. */
struct td_variance {
    double value, df;
};

struct td_estimate {
    double baseline, candidate;
    size_t baseline_runs, candidate_runs;
    struct td_variance run;     /* between the runs of a build */
    struct td_variance build;   /* between builds, beyond that: layout, the day's temperature */
    size_t history_builds;      /* that `build` was estimated from */
    struct td_variance devices; /* what they add to the difference; td_estimate() leaves it 0 */
    bool two_peaked;
};

/* Both compared groups must have a value. */
struct td_estimate td_estimate(const struct td_sample *sample);

/* Adds evidence about one variance. */
void td_variance_pool(struct td_variance *pooled, struct td_variance more);

#endif
