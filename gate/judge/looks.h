/* With --max-runs a gate looks at a build again whenever runs are added, and remembers nothing in
 * between. So each look's significance level follows from the number of runs alone. */
#ifndef TD_LOOKS_H
#define TD_LOOKS_H

#include "gate/policy/policy.h"
#include "gate/stats/difference.h"

/* Without --max-runs the only look is the last. */
struct td_looks {
    struct td_levels last;  /* once the candidate has all its runs */
    struct td_levels early; /* before that, a regression must be this clear, */
    struct td_levels doubt; /* and one that is only this clear is worth more runs */
};

/* `alarms` holds a struct td_alarm for each gated test. */
struct td_looks td_plan_looks(const GArray *alarms, const struct td_measurements *measurements,
                              const struct td_policy *policy);

/* How many more runs the farm can give the candidate there; 0 without --max-runs. The baseline's
 * don't count, since a farm may be unable to run it again. */
size_t td_runs_left(const struct td_measurements *measurements, const struct td_policy *policy,
                    const char *scenario, const char *model);

#endif
