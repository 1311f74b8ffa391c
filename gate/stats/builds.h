/* How much builds of the same code differ beyond what their runs explain. No state. */
#ifndef TD_BUILDS_H
#define TD_BUILDS_H

#include "gate/stats/estimate.h"

enum {
    /* Among fewer, a regression and its revert cannot be told from drift. */
    TD_LEAST_HISTORY_BUILDS = 4,
};

/* `levels` are those of the history's builds in order, then the baseline's. `explained` is the
 * variance that the noise of runs gives a level. Both members are 0 if there is no clear drift. */
struct td_variance td_drift_of_builds(struct td_group levels, double explained);

#endif
