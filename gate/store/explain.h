/* Says where a regression's cost went. One thread at a time per connection. */
#ifndef TD_GATE_EXPLAIN_H
#define TD_GATE_EXPLAIN_H

#include "gate/judge/judge.h"
#include "store/db.h"

/* Appends an explanation for each scenario with a gated regression, the largest first. Unless
 * `flame_graphs` is NULL it gets, in the same order, HTML that the array frees, or NULL where the
 * runs have no CPU profile. No transaction may be open. */
bool td_gate_explain(PGconn *db, const struct td_judgement *judgement, cJSON *explanations,
                     GPtrArray *flame_graphs, struct td_error *err);

#endif
