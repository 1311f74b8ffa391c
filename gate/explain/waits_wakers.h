/* Finds what a subject waited longer for. No state. */
#ifndef TD_GATE_WAITS_WAKERS_H
#define TD_GATE_WAITS_WAKERS_H

#include "gate/explain/waits_shift.h"

/* Fills `waits->waited_for` from `rows`, of struct td_run_wait, which it may edit. `scales` has for
 * each run what turns its sums into the split's figures, or NaN if it is left out. */
void td_find_waited_for(struct td_waits *waits, const struct td_wait_runs *runs, GArray *rows,
                        const double *scales);

#endif
