/* What a reader must know to trust a verdict. These add warnings to a result, and never change its
 * verdict. One thread at a time per result and connection. */
#ifndef TD_GATE_WARN_H
#define TD_GATE_WARN_H

#include "gate/result/result.h"

/* Of what the measurements and the policy show. */
void td_warn_of_judgement(struct td_gate_result *result, const struct td_judgement *judgement);

/* Of what else the database knows about the runs. A check that fails becomes a warning too. */
void td_warn_of_stored_runs(PGconn *db, const struct td_judgement *judgement,
                            struct td_gate_result *result);

#endif
