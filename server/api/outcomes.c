#include "server/api/outcomes.h"

#include "base/units.h"
#include "server/api/uploads.h"
#include "server/api/waiters.h"
#include "server/http/context.h"
#include "store/outcome.h"
#include "store/receipts.h"

enum {
    DEFAULT_TIMEOUT_MS = 10 * 60 * 1000,
    MAX_TIMEOUT_MS = 60 * 60 * 1000,
};

bool td_wait_read(struct td_wait *wait, const struct td_request *request, struct td_error *err)
{
    const char *wanted = td_request_parameter(request, "wait");
    const char *timeout = td_request_parameter(request, "wait_timeout");
    *wait = (struct td_wait){g_strcmp0(wanted, "true") == 0, DEFAULT_TIMEOUT_MS};
    if (wanted && !wait->is_wanted && !g_str_equal(wanted, "false"))
        return td_fail(err, TD_E_USAGE, "wait must be true or false");
    if (timeout &&
        (!td_parse_duration(timeout, &wait->timeout_ms) || wait->timeout_ms > MAX_TIMEOUT_MS))
        return td_fail(err, TD_E_USAGE, "wait_timeout must be a duration such as 30s, up to 1h");
    return true;
}

cJSON *td_await_state(struct td_request *request, const char *upload_id, struct td_wait wait,
                      struct td_error *err)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)wait.timeout_ms * G_TIME_SPAN_MILLISECOND;
    td_waiters_wait(request->context->waiters, request, upload_id, deadline);
    return td_request_take_store(request, err)
               ? td_upload_state(request->store, upload_id, request->project, err)
               : NULL;
}

static bool has_status(const cJSON *state, const char *status)
{
    return g_strcmp0(td_json_text(state, "status"), status) == 0;
}

bool td_state_is_queued(const cJSON *state)
{
    return has_status(state, "queued");
}

void td_state_warn(cJSON *state, const char *warning)
{
    cJSON *warnings = cJSON_GetObjectItemCaseSensitive(state, "warnings");
    if (!warnings)
        warnings = cJSON_AddArrayToObject(state, "warnings");
    cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
}

struct td_response *td_state_response(const struct td_request *request, cJSON *state,
                                      struct td_wait wait)
{
    td_outcome_add_url(state, request->public_url);
    if (!td_state_is_queued(state))
        return td_response_json(wait.is_wanted && has_status(state, "rejected") ? 422 : 200, state);
    if (wait.is_wanted)
        td_state_warn(state, "the wait ended before a worker had finished it; it stays queued, "
                             "and need not be sent again");
    return td_response_json(202, state);
}

struct td_response *td_api_upload_state(struct td_request *request, struct td_error *err)
{
    struct td_wait wait;
    if (!td_wait_read(&wait, request, err))
        return NULL;
    cJSON *state = td_upload_state(request->store, request->subject, request->project, err);
    if (state && wait.is_wanted && td_state_is_queued(state)) {
        cJSON_Delete(state);
        td_request_release_store(request);
        state = td_await_state(request, request->subject, wait, err);
    }
    return state ? td_state_response(request, state, wait) : NULL;
}
