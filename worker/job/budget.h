/* One memory budget for all of a worker's loading processes.
 *
 * No size foretells what a trace needs, so each load may use the whole budget, and its outcome is
 * the one that it would have alone. When together they need more, the largest but the oldest gives
 * way, and starts again once it is the oldest. So the oldest always ends.
 *
 * Safe on any thread. */
#ifndef TD_JOB_BUDGET_H
#define TD_JOB_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

struct td_budget;
struct td_share; /* one loading process's; the budget frees it */

struct td_budget *td_budget_new(uint64_t bytes);
void td_budget_free(struct td_budget *budget);
struct td_share *td_budget_share(struct td_budget *budget);

/* Around one load, with its restarts. One that is to be `alone` waits until it is the oldest, and
 * then all others give way. To begin again before the end keeps its place. */
void td_share_begin(struct td_share *share, bool alone);
void td_share_end(struct td_share *share);

/* What the process holds now, also between loads. */
void td_share_report(struct td_share *share, uint64_t bytes);

/* Whether the load may start, or go on. */
bool td_share_may_run(struct td_share *share);

#endif
