/* Finds what the candidate ran and the gate could not judge, so that the rest does not vouch for
 * it. No state. */
#ifndef TD_UNJUDGED_H
#define TD_UNJUDGED_H

#include "gate/judge/verdict.h"
#include "gate/policy/policy.h"

/* It borrows its labels from the measurements. */
struct td_unjudged {
    const char *scenario, *model;
    size_t runs[2]; /* usable ones, by side */
    enum td_verdict verdict;
    size_t more_runs; /* of the side that has too few, if it is inconclusive */
};

/* An array of struct td_unjudged, which the caller unrefs. */
GArray *td_find_unjudged(const struct td_measurements *measurements,
                         const struct td_policy *policy);

#endif
