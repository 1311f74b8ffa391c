/* POST /api/v1/gate, as the command. */
#ifndef TD_SERVER_API_GATE_H
#define TD_SERVER_API_GATE_H

#include "server/jobs/answer.h"

td_precheck td_api_gate_check;
td_handler td_api_gate;

/* The first only checks the policy, so that a mistake in it does not come out after a long wait. */
td_answer_writer td_policy_job, td_gate_job;

#endif
