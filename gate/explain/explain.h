/* Says where a regression's cost went. One thread at a time per connection. */
#ifndef TD_GATE_EXPLAIN_H
#define TD_GATE_EXPLAIN_H

#include "gate/result/result.h"

/* Adds to `result` an explanation for each scenario with a gated regression, the largest first.
 * Those whose flame graphs are stored get one, and with `with_all_graphs` the others too.
 * After a failure it holds those that were finished, perhaps without their flame graphs.
 * No transaction may be open, and none is left open. */
bool td_explain(PGconn *db, const struct td_judgement *judgement, bool with_all_graphs,
                struct td_gate_result *result, struct td_error *err);

#endif
