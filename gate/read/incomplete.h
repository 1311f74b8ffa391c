/* Finds the runs that lack some of their traces, which would make a build look faster. */
#ifndef TD_INCOMPLETE_H
#define TD_INCOMPLETE_H

#include "store/runs.h"

/* What a whole run looks like: the most traces that two peers have, so that one run with a stray
 * file does not condemn all the others; or that a side's only run has. No traces without peers.
 *
 * `builds` has an array of struct td_stored_run for each, all of one scenario on one model. The
 * first `sides` are certain to be compared. */
struct td_run_extent td_whole_extent(const GPtrArray *builds, guint sides);

/* NULL, unless a run that does not declare its parts has fewer traces than its peers; or more,
 * alone. The caller frees it. */
char *td_extent_fault(const struct td_run_extent *own, const struct td_run_extent *whole);

#endif
