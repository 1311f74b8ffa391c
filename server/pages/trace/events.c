/* The requests that go through all of a trace's events: restoring them, and their timeline. */
#include "export/timeline.h"
#include "server/http/context.h"
#include "server/jobs/jobs.h"
#include "server/pages/trace/sections.h"
#include "server/pages/trace/trace.h"
#include "worker/repair/restore.h"

#include <inttypes.h>

/* Before a job takes a turn. Only the numbers and flags of `facts` last. */
static bool find_trace(const struct td_request *request, int64_t *trace_id,
                       struct td_trace_facts *facts, struct td_error *err)
{
    if (!td_request_id(request, trace_id, err))
        return false;
    g_autofree char *id = g_strdup_printf("%" PRId64, *trace_id);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    struct td_trace_scope scope = {td_store_db(request->store), id, request->project, texts};
    return td_select_trace_facts(&scope, facts, err);
}

static bool restore(struct td_request *request, struct td_error *err)
{
    if (!td_begin_page_job(request, err))
        return false;
    bool ok = td_run_job_for_effect(request, "restore", err);
    td_end_page_job(request);
    return ok;
}

struct td_response *td_trace_restore(struct td_request *request, struct td_error *err)
{
    int64_t trace_id;
    struct td_trace_facts facts;
    if (!find_trace(request, &trace_id, &facts, err) ||
        (facts.lacks_events && !restore(request, err)))
        return NULL;
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    const char *path = td_say(pool, "traces/%" PRId64, trace_id);
    return td_response_redirect(g_strdup(td_page_address(pool, request, path, NULL)));
}

bool td_trace_restore_job(const struct td_request *request, G_GNUC_UNUSED FILE *body,
                          G_GNUC_UNUSED cJSON *headers, struct td_error *err)
{
    struct td_restorer restorer = {request->context->archive, request->context->decode};
    struct td_detail_source source = td_restorer_source(&restorer);
    int64_t trace_id;
    bool restored;
    return td_request_id(request, &trace_id, err) && td_store_check_writable(request->store, err) &&
           td_detail_restore(td_store_db(request->store), trace_id, "slice", &source, &restored,
                             err);
}

static bool read_range(const struct td_request *request, struct td_time_range *range,
                       struct td_error *err)
{
    const char *from = td_request_parameter(request, "from_ts");
    const char *to = td_request_parameter(request, "to_ts");
    *range = TD_ALL_TIME;
    if ((from && !td_parse_int(td_str(from), &range->from_ts)) ||
        (to && !td_parse_int(td_str(to), &range->to_ts)) || range->from_ts >= range->to_ts)
        return td_fail(err, TD_E_USAGE,
                       "from_ts and to_ts take whole nanoseconds, the first less than the second");
    return true;
}

struct td_response *td_trace_timeline(struct td_request *request, struct td_error *err)
{
    int64_t trace_id;
    struct td_trace_facts facts;
    if (!find_trace(request, &trace_id, &facts, err) ||
        !read_range(request, &(struct td_time_range){0}, err))
        return NULL;
    if (facts.lacks_events) {
        td_fail(err, TD_E_NOT_FOUND,
                "the events of trace %" PRId64
                " are not in the database; its page can restore them",
                trace_id);
        return NULL;
    }
    if (!td_begin_page_job(request, err))
        return NULL;
    struct td_response *response = td_run_job(request, "timeline", err);
    td_end_page_job(request);
    return response;
}

bool td_trace_timeline_job(const struct td_request *request, FILE *body,
                           G_GNUC_UNUSED cJSON *headers, struct td_error *err)
{
    int64_t trace_id;
    struct td_time_range range;
    if (!td_request_id(request, &trace_id, err) || !read_range(request, &range, err) ||
        !td_store_check(request->store, err))
        return false;
    PGconn *db = td_store_db(request->store);
    return td_timeline_open(db, trace_id, err) && td_timeline_write(db, trace_id, range, body, err);
}
