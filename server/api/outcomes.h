/* The answer that tells what became of an upload, at once or after a wait. */
#ifndef TD_SERVER_OUTCOMES_H
#define TD_SERVER_OUTCOMES_H

#include "server/http/response.h"

/* The parameters `wait` and `wait_timeout`. */
struct td_wait {
    bool is_wanted;
    uint64_t timeout_ms;
};

bool td_wait_read(struct td_wait *wait, const struct td_request *request, struct td_error *err);

/* td_upload_state once there is an outcome, or the wait is over. The request must hold no store,
 * and may hold one afterwards. */
cJSON *td_await_state(struct td_request *request, const char *upload_id, struct td_wait wait,
                      struct td_error *err);

bool td_state_is_queued(const cJSON *state);

/* 202 while it is queued; 422 for a rejection that was waited for; otherwise 200. Takes `state`. */
struct td_response *td_state_response(const struct td_request *request, cJSON *state,
                                      struct td_wait wait);

/* Adds to its list `warnings`. */
void td_state_warn(cJSON *state, const char *warning);

#endif
