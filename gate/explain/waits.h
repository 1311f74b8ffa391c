/* Splits a time that grew by what its thread did, and compares the sides' CPU frequency and load.
 * One thread at a time per connection. */
#ifndef TD_GATE_EXPLAIN_WAITS_H
#define TD_GATE_EXPLAIN_WAITS_H

#include "gate/result/waits.h"

struct td_wait_question {
    const char *metric, *unit;
    double baseline, candidate; /* its levels on these runs */
    const GArray *runs;         /* of struct td_weighted_run */
    bool is_brief;              /* without wakers and loads, which cost most and decide no lead */
};

/* Sets `*waits`, which the caller frees: to NULL for a metric that is no time, or where there is
 * nothing to say. */
bool td_explain_waits(PGconn *db, const struct td_wait_question *question, struct td_waits **waits,
                      struct td_error *err);

#endif
