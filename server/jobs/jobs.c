#include "server/jobs/jobs.h"

#include "server/http/context.h"
#include "worker/job/channel.h"
#include "worker/job/process.h"

enum {
    CONNECTIONS_PER_PLACE = 4, /* so both lines together leave half of them to uploads and pages */
};

/* Orders and replies. Both sides are the same program, so neither checks the other's. */

static cJSON *order_json(const struct td_request *request, const char *name)
{
    cJSON *order = cJSON_CreateObject();
    cJSON_AddStringToObject(order, "name", name);
    cJSON_AddStringToObject(order, "project", request->project);
    td_json_add_text_if_any(order, "subject", request->subject);
    td_json_add_text_if_any(order, "public_url", request->public_url);
    cJSON_AddNumberToObject(order, "body_size", (double)request->body_size);
    cJSON *parameters = cJSON_AddObjectToObject(order, "parameters");
    for (guint i = 0; i < request->parameters->len; i++) {
        struct td_parameter parameter = g_array_index(request->parameters, struct td_parameter, i);
        cJSON_AddStringToObject(parameters, parameter.name, parameter.value);
    }
    return order;
}

static GArray *parameters_of(const cJSON *order)
{
    GArray *parameters = g_array_new(false, false, sizeof(struct td_parameter));
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, cJSON_GetObjectItem(order, "parameters")) {
        struct td_parameter parameter = {member->string, member->valuestring};
        g_array_append_val(parameters, parameter);
    }
    return parameters;
}

/* The job's process. */

static int carry_out(struct td_server_context *context, const struct td_job_kind *kind,
                     const cJSON *order, int body, cJSON *headers, struct td_error *err)
{
    while (kind->name && !g_str_equal(kind->name, td_json_text(order, "name")))
        kind++;
    g_assert(kind->write);
    g_autoptr(td_store) store = td_store_new(context->database_url);
    g_autoptr(GArray) parameters = parameters_of(order);
    struct td_request request = {
        .context = context,
        .store = store,
        .project = td_json_text(order, "project"),
        .subject = td_json_text(order, "subject"),
        .public_url = td_json_text(order, "public_url"),
        .parameters = parameters,
        .body = body,
        .body_size = (uint64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(order, "body_size"))};
    return td_answer_write(&request, kind->write, headers, err);
}

void td_job_serve(struct td_server_context *context, const struct td_job_kind *kinds)
{
    int body = -1;
    g_autoptr(cJSON) order =
        td_process_greet("tracedock-job") ? td_channel_receive(TD_PARENT_CHANNEL, &body) : NULL;
    if (!order)
        return;
    g_autoptr(cJSON) reply = cJSON_CreateObject();
    struct td_error err;
    int answer =
        carry_out(context, kinds, order, body, cJSON_AddObjectToObject(reply, "headers"), &err);
    if (answer < 0) {
        cJSON_AddNumberToObject(reply, "code", err.code);
        cJSON_AddStringToObject(reply, "message", err.message);
    }
    td_channel_send(TD_PARENT_CHANNEL, reply, answer);
    /* Until the server closes the channel: see td_process_reap for why we may not exit earlier. */
    cJSON_Delete(td_channel_receive(TD_PARENT_CHANNEL, NULL));
}

/* The server. */

struct job {
    const struct td_request *request;
    struct td_process process;
    int64_t deadline;
};

struct td_jobs td_jobs_make(unsigned at_a_time, unsigned max_connections, int64_t timeout_ms)
{
    unsigned places = MAX(max_connections / CONNECTIONS_PER_PLACE, 1);
    return (struct td_jobs){
        .running = td_waiting_line_make("jobs", at_a_time, MAX(places, at_a_time)),
        .waiting = td_waiting_line_make("gates that wait for runs", places, places),
        .for_pages = td_waiting_line_make("timelines and restores", MAX(at_a_time, 2) - 1,
                                          MAX(places / 2, at_a_time)),
        .timeout_ms = timeout_ms};
}

/* A server that stops lets its jobs finish, and hangs up on their clients after --drain-timeout. */
static bool is_wanted(const struct td_request *request, struct td_error *err)
{
    return !td_request_client_has_gone(request) ||
           td_fail(err, TD_E_CANCELLED, "the connection ended before the job did");
}

static bool may_go_on(void *argument, struct td_error *err)
{
    const struct job *job = argument;
    const struct td_server_context *context = job->request->context;
    if (!is_wanted(job->request, err))
        return false;
    if (g_get_monotonic_time() > job->deadline)
        return td_fail(err, TD_E_WORKER_CRASHED, "the job took more than %g s (--job-timeout)",
                       (double)context->jobs->timeout_ms / 1000);
    return td_check_process_memory(&job->process, td_process_memory(&job->process),
                                   context->decode.limits.max_memory, err);
}

static cJSON *ask(struct job *job, const cJSON *order, int *answer, struct td_error *err)
{
    struct td_process *process = &job->process;
    bool is_sent = td_process_start(process, "the job's process", may_go_on, job, err) &&
                   td_process_send(process, order, job->request->body, err);
    cJSON *reply = is_sent ? td_process_await(process, may_go_on, job, answer, err) : NULL;
    if (process->pid)
        td_process_reap(process);
    return reply;
}

/* Gives the reply, which the caller deletes, and the answer's descriptor. */
static cJSON *run(const struct td_request *request, const char *name, int *answer,
                  struct td_error *err)
{
    int64_t timeout_us = request->context->jobs->timeout_ms * G_TIME_SPAN_MILLISECOND;
    struct job job = {.request = request, .deadline = g_get_monotonic_time() + timeout_us};
    g_autoptr(cJSON) order = order_json(request, name);
    g_autoptr(cJSON) reply = ask(&job, order, answer, err);
    if (!reply || *answer >= 0)
        return g_steal_pointer(&reply);
    const cJSON *code = cJSON_GetObjectItem(reply, "code");
    if (code)
        td_fail(err, code->valueint, "%s", td_json_text(reply, "message"));
    else /* the kernel drops a descriptor that would pass the limit */
        td_fail(err, TD_E_SYSTEM, "the server has too many open files to take the job's answer");
    return NULL;
}

bool td_begin_page_job(struct td_request *request, struct td_error *err)
{
    td_request_release_store(request);
    return td_waiting_line_enter(&request->context->jobs->for_pages, request, err);
}

void td_end_page_job(const struct td_request *request)
{
    td_waiting_line_leave(&request->context->jobs->for_pages, request);
}

static cJSON *run_in_turn(struct td_request *request, const char *name, int *answer,
                          struct td_error *err)
{
    struct td_waiting_line *line = &request->context->jobs->running;
    td_request_release_store(request);
    if (!td_waiting_line_enter(line, request, err))
        return NULL;
    cJSON *reply = is_wanted(request, err) ? run(request, name, answer, err) : NULL;
    td_waiting_line_leave(line, request);
    return reply;
}

struct td_response *td_run_job(struct td_request *request, const char *name, struct td_error *err)
{
    int answer = -1;
    g_autoptr(cJSON) reply = run_in_turn(request, name, &answer, err);
    return reply ? td_answer_response(answer, cJSON_GetObjectItem(reply, "headers")) : NULL;
}

bool td_run_job_for_effect(struct td_request *request, const char *name, struct td_error *err)
{
    int answer = -1;
    g_autoptr(cJSON) reply = run_in_turn(request, name, &answer, err);
    if (reply)
        close(answer);
    return reply != NULL;
}
