/* A metric that expired with the baseline's detail looks new, and passes. This says so. */
#ifndef TD_EXPLAIN_EXPIRED_H
#define TD_EXPLAIN_EXPIRED_H

#include "gate/result/result.h"

bool td_warn_of_expired_metrics(PGconn *db, const struct td_judgement *judgement,
                                struct td_gate_result *result, struct td_error *err);

#endif
