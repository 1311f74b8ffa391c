#include "server/api/gate.h"

#include "base/spool.h"
#include "server/api/gate_parameters.h"
#include "server/api/judgement.h"
#include "server/http/context.h"
#include "server/jobs/jobs.h"

enum {
    POLL_US = 500 * 1000,
};

/* The job's process. */

static struct td_policy *read_policy(const struct td_request *request, struct td_error *err)
{
    if (!request->body_size)
        return td_policy_default();
    g_autoptr(GMappedFile) file = td_spool_map(request->body, err);
    struct td_policy *policy = file ? td_policy_parse(td_mapped_bytes(file), err) : NULL;
    if (!policy)
        td_fail_within(err, "the policy in the body");
    return policy;
}

/* Gives the gate's policy, which the caller frees. */
static struct td_policy *set_up(const struct td_request *request, struct td_gate_options *options,
                                struct td_gate *gate, struct td_error *err)
{
    if (!td_read_gate_parameters(request, options, err) || !td_gate_check_options(options, err))
        return NULL;
    options->wait = false; /* the server does that, and holds no process meanwhile */
    g_autoptr(td_policy) policy = read_policy(request, err);
    return policy && td_gate_set_up(options, policy, gate, err) ? g_steal_pointer(&policy) : NULL;
}

bool td_policy_job(const struct td_request *request, G_GNUC_UNUSED FILE *body,
                   G_GNUC_UNUSED cJSON *headers, struct td_error *err)
{
    struct td_gate_options options;
    struct td_gate gate;
    g_autoptr(td_policy) policy = set_up(request, &options, &gate, err);
    return policy != NULL;
}

bool td_gate_job(const struct td_request *request, FILE *body, cJSON *headers, struct td_error *err)
{
    struct td_gate_options options;
    struct td_gate gate;
    const struct td_answer_format *format = td_answer_format_of(request, err);
    g_autoptr(td_policy) policy = format ? set_up(request, &options, &gate, err) : NULL;
    if (!policy)
        return false;
    if (options.calibrate) {
        g_autoptr(td_calibration) calibration = td_gate_calibrate(&gate, err);
        if (calibration)
            td_write_calibration(format, calibration, body, headers);
        return calibration != NULL;
    }
    g_autoptr(td_gate_result) result = td_gate_run(&gate, err);
    if (result)
        td_write_judgement(format, result, body, headers);
    return result != NULL;
}

/* The server. */

bool td_api_gate_check(const struct td_request *request, struct td_error *err)
{
    struct td_gate_options options;
    if (!td_answer_format_of(request, err) || !td_read_gate_parameters(request, &options, err))
        return false;
    options.has_policy = true; /* it may yet come */
    return td_gate_check_options(&options, err);
}

/* An outage counts as runs that are still to come. If it lasts, the job tells of it. */
static bool has_runs(struct td_request *request, const struct td_gate *gate)
{
    struct td_error err;
    bool is_complete = false;
    bool ok = td_request_take_store(request, &err) &&
              td_gate_has_runs(td_store_db(request->store), gate, &is_complete, &err);
    td_request_release_store(request);
    return ok ? is_complete : td_error_class(err.code) != TD_RETRY;
}

/* Passing the deadline is no failure: the verdict then says what is missing. */
static bool poll_runs(struct td_request *request, const struct td_gate *gate, int64_t deadline,
                      struct td_error *err)
{
    while (!td_request_is_abandoned(request)) {
        if (g_get_monotonic_time() >= deadline || has_runs(request, gate))
            return true;
        g_usleep(POLL_US);
    }
    return td_fail(err, TD_E_CANCELLED, "the server is stopping, or the client has gone");
}

static bool await_runs(struct td_request *request, const struct td_gate_options *options,
                       struct td_error *err)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)options->wait_timeout_ms * 1000;
    struct td_gate gate = {
        .query = options->query, .runs = options->runs, .baseline_runs = options->baseline_runs};
    td_request_release_store(request);
    if (has_runs(request, &gate))
        return true;
    struct td_waiting_line *line = &request->context->jobs->waiting;
    if (!td_waiting_line_enter(line, request, err))
        return false;
    bool ok =
        td_run_job_for_effect(request, "policy", err) && poll_runs(request, &gate, deadline, err);
    td_waiting_line_leave(line, request);
    return ok;
}

struct td_response *td_api_gate(struct td_request *request, struct td_error *err)
{
    struct td_gate_options options;
    bool is_due = td_read_gate_parameters(request, &options, err) &&
                  (!options.wait || await_runs(request, &options, err));
    return is_due ? td_run_job(request, "gate", err) : NULL;
}
