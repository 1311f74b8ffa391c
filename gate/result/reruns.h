/* What a gate with --max-runs asks of the farm. */
#ifndef TD_RERUNS_H
#define TD_RERUNS_H

#include "gate/result/result.h"

/* Sets `reruns` and `more_runs`. Only an inconclusive gate asks: no run mends a graver verdict. */
void td_result_ask_for_runs(struct td_gate_result *result, const struct td_judgement *judgement);

#endif
