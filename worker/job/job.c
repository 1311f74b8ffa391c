#include "worker/job/job.h"

#include "base/spool.h"
#include "store/skips.h"
#include "transport/kafka/blob.h"
#include "transport/kafka/chunk_cache.h"
#include "transport/kafka/events.h"
#include "transport/kafka/topics.h"
#include "worker/job/trial.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 3, /* after failures of class TD_REPEATABLE */
    FIRST_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 5000,
    SET_ASIDE_BACKOFF_MS = 1600, /* from here on, other uploads need not wait for it */
};

struct job {
    struct td_job_tools *tools;
    struct td_logger log;
    struct td_message message;
    struct td_upload upload;
    int spool; /* the whole blob, or -1 */
    struct td_attempt attempt;
    struct td_error rejection; /* TD_OK unless decided here, rather than by the load */
    struct td_outcome outcome;
};

static bool ensure_topics(struct td_job_tools *tools, struct td_error *err)
{
    struct td_client *client = td_producer_client(tools->producer);
    struct td_topic_state states[TD_TOPIC_COUNT];
    if (!td_topics_ensure(client, TD_UPLOAD_TOPICS, states, err))
        return false;
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++)
        if (states[topic].created)
            td_log(&tools->log, TD_LOG_INFO, "created topic %s", client->topic_names[topic]);
    td_topics_review(client, states);
    return true;
}

static bool is_final(enum td_code code)
{
    return code == TD_E_CANCELLED || code == TD_E_KAFKA_FATAL || td_error_class(code) == TD_USAGE;
}

/* Sleeps for about `ms`, so that workers do not all return at once. False if told to stop. */
static bool back_off(const struct td_job_tools *tools, int ms)
{
    int64_t end = g_get_monotonic_time() + g_random_int_range(ms * 750, ms * 1250);
    while (!*tools->stopping && g_get_monotonic_time() < end) {
        td_stats_alive(tools->stats);
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    }
    return !*tools->stopping;
}

/* Repeats a step until it works, however long that takes. */
static bool retry_until_done(struct job *job, bool (*step)(struct job *, struct td_error *),
                             struct td_error *err)
{
    for (int ms = FIRST_BACKOFF_MS; !step(job, err); ms = MIN(2 * ms, MAX_BACKOFF_MS)) {
        if (err->code == TD_E_TOPIC_MISSING && ensure_topics(job->tools, err))
            td_fail(err, TD_E_TOPIC_MISSING, "a topic was missing, and exists now");
        if (is_final(err->code))
            return false;
        td_stats_retry(job->tools->stats, err->code);
        td_log(&job->log, TD_LOG_WARNING, "%s: %s; will retry", td_error_name(err->code),
               err->message);
        if (ms >= SET_ASIDE_BACKOFF_MS && td_error_class(err->code) == TD_RETRY &&
            td_queue_is_contended(job->tools->queue))
            return td_fail(err, TD_E_NO_OUTCOME, "set aside, so that other uploads go first");
        if (!back_off(job->tools, ms))
            return td_fail(err, TD_E_CANCELLED, "stopped while waiting to retry");
    }
    td_stats_step_worked(job->tools->stats);
    return true;
}

static bool check_services(struct job *job, struct td_error *err)
{
    struct td_job_tools *tools = job->tools;
    return td_store_check_writable(tools->store, err) && ensure_topics(tools, err) &&
           (!tools->archive || td_archive_prepare(tools->archive, err)) &&
           td_child_start(&tools->child, err);
}

bool td_job_prepare(struct td_job_tools *tools, struct td_error *err)
{
    int spool = td_spool_open(tools->decode->spool_dir, err);
    if (spool < 0) {
        err->code = TD_E_USAGE;
        return false;
    }
    close(spool);
    return retry_until_done(&(struct job){.tools = tools, .log = tools->log}, check_services, err);
}

/* A full disk is waited out, but no wait makes it larger. */
static bool check_spool_size(const struct job *job, int fd, struct td_error *err)
{
    uint64_t capacity = td_spool_capacity(fd);
    return job->upload.size <= capacity ||
           td_fail(err, TD_E_TOO_LARGE,
                   "it has %" PRIu64 " bytes, and the whole disk of --spool-dir holds %" PRIu64,
                   job->upload.size, capacity);
}

/* The whole blob comes before the transaction begins, which keeps that short. */
static bool fetch(struct job *job, struct td_error *err)
{
    const struct td_message *message = &job->message;
    int64_t start = g_get_monotonic_time();
    int fd = td_spool_open(job->tools->decode->spool_dir, err);
    if (fd < 0)
        return false;
    td_stats_watch_file(job->tools->stats, fd);
    bool ok = check_spool_size(job, fd, err) &&
              (message->is_manifest ? td_blob_fetch(job->tools->chunks, &message->manifest, fd, err)
                                    : td_spool_write(fd, message->value, err));
    td_stats_watch_file(job->tools->stats, -1);
    if (!ok) {
        close(fd);
        return false;
    }
    job->spool = fd;
    td_stats_stage(job->tools->stats, TD_STAGE_FETCH, start);
    return true;
}

/* Spares a repeated upload the fetch, whose chunks may even be gone by now. */
static bool recall(struct job *job, bool by_digest, struct td_error *err)
{
    /* A blob that is already here is checked against its digest before it counts as a repeat. */
    struct td_upload upload = job->upload;
    if (!by_digest || !job->message.is_manifest)
        upload.sha256 = NULL;
    return td_store_recall(job->tools->store, &upload, job->tools->decode->require_header_digest,
                           &job->outcome, err);
}

static bool begin_attempt(struct job *job, struct td_error *err)
{
    struct td_attempt *attempt = &job->attempt;
    if (!td_attempt_begin(job->tools->attempts, job->upload.id, job->upload.source, attempt, err))
        return false;
    job->upload.lease_id = attempt->lease_id;
    job->upload.is_suspect = attempt->failures || attempt->takeovers;
    if (!td_trial_check_strikes(attempt, err)) {
        job->rejection = *err;
        return false;
    }
    if (attempt->takeovers)
        td_log(&job->log, TD_LOG_WARNING, "taken over; workers that died or froze on it: %d",
               attempt->takeovers);
    if (attempt->rival_remains)
        td_log(&job->log, TD_LOG_WARNING,
               "cannot end a frozen worker's load; grant its login to the database's owner");
    return true;
}

static bool load_in_child(struct job *job, struct td_error *err)
{
    int64_t start = g_get_monotonic_time();
    /* Or a past outage would count until a long load ends. */
    td_stats_step_worked(job->tools->stats);
    /* No trace is given up for what the loads beside it did to the memory or the processors. */
    bool alone = job->attempt.failures + 1 >= MAX_ATTEMPTS || td_trial_is_due(&job->attempt);
    if (!td_child_load(&job->tools->child, &job->upload, job->spool, alone, &job->outcome, err))
        return false;
    td_stats_load(job->tools->stats, &job->outcome, start);
    return true;
}

static bool fetch_and_load(struct job *job, struct td_error *err)
{
    if ((job->spool >= 0 || fetch(job, err)) && load_in_child(job, err))
        return true;
    if (err->code ==
        TD_E_SYSTEM) /* as for a full disk, which other workers' chunks may keep full */
        td_chunk_cache_drop_values(td_cursor_client(job->tools->chunks)->config->chunk_cache);
    return false;
}

static bool load_on_trial(struct job *job, struct td_error *err)
{
    bool ok = td_trial_begin(job->tools, &job->attempt, &job->log, err) && fetch_and_load(job, err);
    td_trial_end(job->tools);
    return ok;
}

static bool load(struct job *job, struct td_error *err)
{
    bool needs_blob = job->tools->archive != NULL; /* of a repeat too, which the archive may lack */
    if (!td_check_blob_size(job->upload.size, &job->tools->decode->limits, err) ||
        !td_labels_check_count(job->upload.labels, job->tools->decode->limits.max_labels, err) ||
        !td_check_not_skipped(job->tools->store, job->upload.id, err) ||
        !recall(job, !needs_blob, err))
        return false;
    if (job->outcome.status != TD_UNDECIDED)
        return true;
    return begin_attempt(job, err) &&
           (td_trial_is_due(&job->attempt) ? load_on_trial : fetch_and_load)(job, err);
}

/* A load cannot tell a skip from a takeover, nor an outage from being ended on its own account. */
static void find_true_cause(struct job *job, struct td_error *err)
{
    struct td_error wish;
    if (err->code == TD_E_UPLOAD_BUSY &&
        !td_check_not_skipped(job->tools->store, job->upload.id, &wish))
        *err = wish;
    if (err->code == TD_E_DB_REFUSED && td_attempt_saw_outage(job->tools->attempts))
        err->code = TD_E_DB_UNAVAILABLE;
}

static bool should_reject(struct job *job, struct td_error *err)
{
    if (job->rejection.code != TD_OK)
        return true;
    enum td_error_class error_class = td_error_class(err->code);
    if (error_class == TD_REPEATABLE && job->attempt.failures + 1 >= MAX_ATTEMPTS) {
        td_fail_within(err, "gave up after %d attempts", MAX_ATTEMPTS);
        return true;
    }
    return error_class == TD_REJECT;
}

static bool is_blob_lost(enum td_code code)
{
    return code == TD_E_CHUNKS_MISSING || code == TD_E_CHUNKS_EXPIRED ||
           code == TD_E_OBJECT_MISSING || code == TD_E_OBJECT_UNREADABLE;
}

/* Ends with an outcome in the database. */
static bool decide(struct job *job, struct td_error *err)
{
    if (job->rejection.code == TD_OK) {
        if (load(job, err))
            return true;
        find_true_cause(job, err);
        if (!should_reject(job, err)) {
            if (err->code == TD_E_CANCELLED || err->code == TD_E_UPLOAD_BUSY)
                td_attempt_release(job->tools->attempts);
            else
                td_attempt_fail(job->tools->attempts, job->upload.id, job->upload.source, err);
            /* A duplicate fails before it has a lease to count in. */
            job->attempt.failures += td_error_class(err->code) == TD_REPEATABLE;
            return false;
        }
        job->rejection = *err;
    }
    /* A repeat stays one even if its blob, which only the archive wanted, is not to be had. */
    if (job->tools->archive && is_blob_lost(job->rejection.code) && !recall(job, true, err))
        return false;
    return job->outcome.status != TD_UNDECIDED ||
           td_store_reject(job->tools->store, &job->upload, &job->rejection, &job->outcome, err);
}

/* An event cannot be taken back, so it waits until no failover can take its outcome back. */
static bool decide_durably(struct job *job, struct td_error *err)
{
    if (decide(job, err) && td_store_confirm(job->tools->store, &job->outcome, err))
        return true;
    td_outcome_clear(&job->outcome);
    return false;
}

static bool finish_attempt(struct job *job, struct td_error *err)
{
    return td_attempt_finish(job->tools->attempts, job->upload.id, err);
}

static bool publish(struct job *job, struct td_error *err)
{
    int64_t start = g_get_monotonic_time();
    td_outcome_add_url(job->outcome.json, job->tools->public_url);
    if (!td_events_publish(job->tools->producer, &job->message, &job->outcome, err))
        return false;
    td_stats_stage(job->tools->stats, TD_STAGE_PUBLISH, start);
    return true;
}

static void log_outcome(const struct job *job, int64_t started_us)
{
    const struct td_outcome *outcome = &job->outcome;
    if (outcome->status == TD_REJECTED)
        td_log(&job->log, TD_LOG_WARNING, "rejected %s: %s: %s", job->upload.source,
               td_error_name(outcome->error.code), outcome->error.message);
    else
        td_log(&job->log, TD_LOG_INFO,
               "%s %s: trace %" PRId64 ", %" PRIu64 " bytes, %" PRId64 " ms",
               td_json_text(outcome->json, "status"), job->upload.source, outcome->trace_id,
               job->upload.size, (g_get_monotonic_time() - started_us) / G_TIME_SPAN_MILLISECOND);
}

bool td_job_run(struct td_job_tools *tools, const rd_kafka_message_t *record, struct td_error *err)
{
    int64_t started_us = g_get_monotonic_time();
    struct job job = {.tools = tools, .log = tools->log, .spool = -1};
    const struct td_message *message = &job.message;
    if (!td_message_read(&job.message, record, err))
        job.rejection = *err;

    g_autofree char *source = g_strdup_printf("%s/%d/%" PRId64, rd_kafka_topic_name(record->rkt),
                                              record->partition, record->offset);
    /* Not after a bad header: a replay from the stored manifest and labels would leave that out. */
    g_autofree char *manifest = message->is_manifest && job.rejection.code == TD_OK
                                    ? td_manifest_print(&message->manifest)
                                    : NULL;
    job.log.upload_id = message->id.text;
    job.upload = (struct td_upload){
        .id = message->id.text,
        .source = source,
        .manifest = manifest,
        .sha256 = *message->sha256.hex ? message->sha256.hex : NULL,
        .size = message->is_manifest ? (uint64_t)message->manifest.size : message->value.size,
        .uploaded_at_us = td_upload_time_us(record),
        .labels = &message->labels,
        .values = message->values,
    };

    td_log(&job.log, TD_LOG_DEBUG, "took %s", source);
    td_stats_job_begins(tools->stats, job.upload.uploaded_at_us);
    bool ok = retry_until_done(&job, decide_durably, err) &&
              retry_until_done(&job, finish_attempt, err) && retry_until_done(&job, publish, err);
    if (ok)
        log_outcome(&job, started_us);
    else
        td_log(&job.log, TD_LOG_INFO, "left unfinished %s: %s", source, err->message);
    td_stats_job_ends(tools->stats, ok ? &job.outcome : NULL);
    if (job.spool >= 0)
        close(job.spool);
    td_outcome_clear(&job.outcome);
    td_message_clear(&job.message);
    return ok;
}
