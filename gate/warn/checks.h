/* The checks behind warn.h that have files of their own. */
#ifndef TD_GATE_WARN_CHECKS_H
#define TD_GATE_WARN_CHECKS_H

#include "gate/result/result.h"

typedef void td_judgement_check(struct td_gate_result *result,
                                const struct td_judgement *judgement);
typedef bool td_stored_check(PGconn *db, const struct td_judgement *judgement,
                             struct td_gate_result *result, struct td_error *err);

td_judgement_check td_warn_of_drift, td_warn_of_idle_rules, td_warn_of_unmatched_definitions;
td_stored_check td_warn_of_expired_metrics, td_warn_of_gaps;

#endif
