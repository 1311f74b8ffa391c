/* Warns where the runs' CPU profiles cannot be trusted to name a cause. */
#ifndef TD_GATE_EXPLAIN_GAPS_H
#define TD_GATE_EXPLAIN_GAPS_H

#include "gate/result/result.h"
#include "store/db.h"

/* Of profiles that lack many names or callers, and of sides that differ in that. */
bool td_warn_of_gaps(PGconn *db, const struct td_measurements *measurements,
                     struct td_gate_result *result, struct td_error *err);

#endif
