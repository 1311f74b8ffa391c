#include "worker/job/child.h"

#include "base/spool.h"
#include "codec/formats/results/values.h"
#include "worker/archive/keep.h"
#include "worker/job/channel.h"

#include <unistd.h>

enum {
    TICK_MS = 20,
    MAX_IDLE_MEMORY = 64 << 20,
};

/* Requests and replies. Both sides are the same program, so neither checks the other's. */

static cJSON *request_json(const struct td_upload *upload)
{
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "id", upload->id);
    cJSON_AddStringToObject(request, "source", upload->source);
    cJSON_AddStringToObject(request, "lease_id", upload->lease_id);
    cJSON_AddBoolToObject(request, "is_suspect", upload->is_suspect);
    td_json_add_text_if_any(request, "manifest", upload->manifest);
    td_json_add_text_if_any(request, "sha256", upload->sha256);
    g_autofree char *time = g_strdup_printf("%" G_GINT64_FORMAT, upload->uploaded_at_us);
    cJSON_AddStringToObject(request, "uploaded_at_us", time);
    cJSON_AddItemToObject(request, "labels", td_labels_json(upload->labels));
    g_auto(GStrv) pairs = td_values_pairs(upload->values);
    cJSON_AddItemToObject(
        request, "values",
        cJSON_CreateStringArray((const char *const *)pairs, (int)g_strv_length(pairs)));
    return request;
}

static cJSON *reply_json(const struct td_outcome *outcome, const struct td_error *failure)
{
    cJSON *reply = cJSON_CreateObject();
    if (failure) {
        cJSON_AddNumberToObject(reply, "code", failure->code);
        cJSON_AddStringToObject(reply, "message", failure->message);
    } else {
        cJSON_AddItemToObject(reply, "outcome", cJSON_Duplicate(outcome->json, true));
    }
    return reply;
}

static bool read_reply(cJSON *reply, struct td_outcome *outcome, struct td_error *err)
{
    cJSON *json = cJSON_DetachItemFromObjectCaseSensitive(reply, "outcome");
    if (json)
        return td_outcome_from_json(outcome, json, err);
    enum td_code code = cJSON_GetObjectItemCaseSensitive(reply, "code")->valueint;
    return td_fail(err, code, "%s", td_json_text(reply, "message"));
}

/* The child. */

static bool read_values(const cJSON *request, struct td_results *values, struct td_error *err)
{
    const cJSON *pair = NULL;
    cJSON_ArrayForEach(pair, cJSON_GetObjectItemCaseSensitive(request, "values"))
        if (!td_values_add(values, td_str(pair->valuestring), err))
            return false;
    return true;
}

static void say_waiting(bool is_waiting)
{
    g_autoptr(cJSON) notice = cJSON_CreateObject();
    cJSON_AddBoolToObject(notice, "awaits_archive", is_waiting);
    td_channel_send(TD_PARENT_CHANNEL, notice, -1);
}

static bool load_requested(struct td_store *store, struct td_archive *archive,
                           const struct td_decode_options *options, const cJSON *request, int fd,
                           struct td_outcome *outcome, struct td_error *err)
{
    g_autoptr(GMappedFile) file = td_spool_map(fd, err);
    if (!file)
        return false;
    struct td_bytes blob = td_mapped_bytes(file);

    struct td_labels labels = {0};
    g_autoptr(td_results) values = td_results_new();
    struct td_upload upload = {
        .id = td_json_text(request, "id"),
        .source = td_json_text(request, "source"),
        .sha256 = td_json_text(request, "sha256"),
        .manifest = td_json_text(request, "manifest"),
        .size = blob.size,
        .uploaded_at_us = g_ascii_strtoll(td_json_text(request, "uploaded_at_us"), NULL, 10),
        .labels = &labels,
        .values = values,
        .lease_id = td_json_text(request, "lease_id"),
        .is_suspect = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(request, "is_suspect")),
    };
    struct td_keeper keeper = {archive, say_waiting,
                               cJSON_IsTrue(cJSON_GetObjectItem(request, "archive_was_down"))};
    bool ok =
        td_labels_from_json(&labels, cJSON_GetObjectItemCaseSensitive(request, "labels"), err) &&
        read_values(request, values, err) &&
        td_keeper_load(&keeper, store, &upload, blob, options, outcome, err);
    td_labels_clear(&labels);
    return ok;
}

static bool serve_one(struct td_store *store, struct td_archive *archive,
                      const struct td_decode_options *options)
{
    int fd;
    g_autoptr(cJSON) request = td_channel_receive(TD_PARENT_CHANNEL, &fd);
    if (!request)
        return false;

    struct td_outcome outcome = {0};
    struct td_error err;
    bool ok = load_requested(store, archive, options, request, fd, &outcome, &err);
    close(fd);
    g_autoptr(cJSON) reply = reply_json(&outcome, ok ? NULL : &err);
    td_outcome_clear(&outcome);
    return td_channel_send(TD_PARENT_CHANNEL, reply, -1);
}

void td_child_serve(const char *database_url, struct td_archive *archive,
                    const struct td_decode_options *options)
{
    struct td_store *store = td_store_new(database_url);
    bool connected = td_process_greet("tracedock-load");
    while (connected)
        connected = serve_one(store, archive, options);
    td_store_free(store);
}

/* The parent. */

uint64_t td_child_budget(uint64_t max_memory)
{
    return MIN(max_memory, UINT64_MAX - TD_UNBUDGETED_MEMORY) + TD_UNBUDGETED_MEMORY;
}

static bool check_memory(const struct td_child *child, struct td_error *err)
{
    uint64_t used = td_process_memory(&child->process);
    td_share_report(child->share, used);
    return td_check_process_memory(&child->process, used, child->max_memory, err);
}

static bool may_start(void *context, struct td_error *err)
{
    const struct td_child *child = context;
    return !*child->cancel || td_fail(err, TD_E_CANCELLED, "stopped during a load");
}

static bool may_wait(struct td_child *child, struct td_error *err)
{
    return may_start(child, err) &&
           (!td_attempt_is_lost(child->attempts) ||
            td_fail(err, TD_E_UPLOAD_BUSY, "another worker has taken this upload over"));
}

/* While its clock runs, a load either gets on or meets --job-timeout. */
static void report_progress(struct td_child *child)
{
    int64_t clock_ms = td_attempt_clock_ms(child->attempts);
    if (clock_ms != child->clock_ms && !child->awaits_archive)
        td_stats_advance(child->stats);
    else
        td_stats_alive(child->stats);
    child->clock_ms = clock_ms;
}

static bool may_load(void *context, struct td_error *err)
{
    struct td_child *child = context;
    if (!may_wait(child, err))
        return false;
    if (child->partings != td_attempt_partings(child->attempts))
        return td_fail(err, TD_E_DB_UNAVAILABLE,
                       "the connection to PostgreSQL was lost, and the new one finds no such load");
    report_progress(child);
    if (td_attempt_clock_ms(child->attempts) > child->timeout_ms)
        return td_fail(err, child->awaits_archive ? TD_E_ARCHIVE_UNAVAILABLE : TD_E_WORKER_CRASHED,
                       "the %s took more than %g s (--job-timeout)",
                       child->awaits_archive ? "archive" : "load",
                       (double)child->timeout_ms / 1000);
    if (!check_memory(child, err))
        return false;
    child->gave_way = !td_share_may_run(child->share);
    return !child->gave_way;
}

bool td_child_start(struct td_child *child, struct td_error *err)
{
    unsigned partings = td_attempt_partings(child->attempts);
    if (child->partings != partings)
        td_child_stop(child);
    child->partings = partings;
    if (child->process.pid && td_process_has_spoken(&child->process, 0))
        td_child_stop(child); /* it died between jobs, which is no trace's fault */
    return child->process.pid ||
           td_process_start(&child->process, "the loading process", may_start, child, err);
}

void td_child_stop(struct td_child *child)
{
    if (child->process.pid)
        td_process_reap(&child->process);
    td_share_report(child->share, 0);
}

static bool await_turn(struct td_child *child, struct td_error *err)
{
    while (!td_share_may_run(child->share)) {
        if (!may_wait(child, err))
            return false;
        td_stats_advance(child->stats); /* the load that it waits for is watched */
        g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

/* The load and each wait for the archive have the whole of --job-timeout. */
static cJSON *await_outcome(struct td_child *child, struct td_error *err)
{
    for (child->awaits_archive = false;;) {
        td_attempt_reset_clock(child->attempts);
        child->clock_ms = 0;
        g_autoptr(cJSON) message = td_process_await(&child->process, may_load, child, NULL, err);
        if (!message)
            td_share_report(child->share, 0); /* before it waits for another turn */
        const cJSON *notice = cJSON_GetObjectItem(message, "awaits_archive");
        if (!notice)
            return g_steal_pointer(&message);
        child->awaits_archive = cJSON_IsTrue(notice);
    }
}

static cJSON *ask(struct td_child *child, const cJSON *request, int blob, struct td_error *err)
{
    child->gave_way = false;
    bool is_sent = await_turn(child, err) && td_child_start(child, err) &&
                   td_process_send(&child->process, request, blob, err);
    return is_sent ? await_outcome(child, err) : NULL;
}

/* What malloc keeps of a large trace would be missing from the other children's budget. */
static void release_memory(struct td_child *child)
{
    uint64_t kept = child->process.pid ? td_process_memory(&child->process) : 0;
    td_share_report(child->share, kept);
    if (kept > MAX_IDLE_MEMORY)
        td_child_stop(child);
}

bool td_child_load(struct td_child *child, const struct td_upload *upload, int blob, bool alone,
                   struct td_outcome *outcome, struct td_error *err)
{
    struct td_logger log = child->log;
    log.upload_id = upload->id;
    g_autoptr(cJSON) request = request_json(upload);
    cJSON_AddBoolToObject(request, "archive_was_down", child->archive_was_down);
    g_autoptr(cJSON) reply = NULL;
    td_share_begin(child->share, alone);
    while (!(reply = ask(child, request, blob, err)) && child->gave_way)
        td_log(&log, TD_LOG_INFO, "gave way to an older load, and starts again after it");
    release_memory(child);
    td_share_end(child->share);
    bool ok = reply && read_reply(reply, outcome, err);
    child->archive_was_down = !ok && err->code == TD_E_ARCHIVE_UNAVAILABLE;
    return ok;
}
