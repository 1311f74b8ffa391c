/* Warns where drift between builds is unknown, and where it excuses a worsening. */
#ifndef TD_RESULT_DRIFT_H
#define TD_RESULT_DRIFT_H

#include "gate/result/result.h"

void td_result_warn_of_drift(struct td_gate_result *result, const struct td_judgement *judgement);

#endif
