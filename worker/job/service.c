#include "worker/job/service.h"

#include "transport/kafka/chunk_cache.h"
#include "transport/kafka/consumer.h"
#include "worker/job/job.h"
#include "worker/monitor/monitor.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    MAX_JOBS = 64,
    MIN_JOB_TIMEOUT_MS = 100,
    MIN_STALL_TIMEOUT_MS = 1000,
    RETRY_MS = 1000,
    HEARTBEATS_PER_TIMEOUT = 10,
    CLOSING_MS = 5000, /* after the grace, to release the attempt and leave the group */
};

/* The place of one job. */
struct slot {
    struct service *service;
    unsigned number;
    struct td_job_tools tools;
};

struct service {
    const struct td_service_config *config;
    struct td_kafka_config kafka;
    char *database_url; /* for all but the loads */
    struct td_stats *stats;
    struct td_consumer *consumer;
    struct td_queue *queue;
    struct td_budget *budget;
    struct td_monitor *monitor; /* NULL without a port */
    struct slot slots[MAX_JOBS];

    pthread_t threads[MAX_JOBS + 1];
    unsigned started;
    atomic_uint ended;

    atomic_bool prepared;  /* the first slot is able to load */
    atomic_bool stopping;  /* start no further job, and retry nothing */
    atomic_bool cancelled; /* also drop the jobs in hand */

    pthread_mutex_t mutex;
    struct td_error end; /* the first failure; else TD_E_CANCELLED if a job was dropped */
};

/* The last call of each thread. `failure` may be NULL. */
static void end_thread(struct service *service, const struct td_error *failure)
{
    pthread_mutex_lock(&service->mutex);
    if (failure && (service->end.code == TD_OK || service->end.code == TD_E_CANCELLED))
        service->end = *failure;
    pthread_mutex_unlock(&service->mutex);
    if (failure && failure->code != TD_E_CANCELLED)
        service->stopping = service->cancelled = true;
    service->ended++;
}

/* A silent worker loses its upload when it loses its partitions, so its successor need not wait. */
static bool open_attempts(struct slot *slot, struct td_error *err)
{
    const struct td_service_config *config = slot->service->config;
    int64_t lifetime_ms = td_consumer_session_ms(slot->service->consumer);
    int64_t shortest_ms = MIN(lifetime_ms, MIN(config->job_timeout_ms, config->stall_timeout_ms));
    struct td_job_tools *tools = &slot->tools;
    tools->attempts = td_attempts_open(slot->service->database_url, lifetime_ms,
                                       shortest_ms / HEARTBEATS_PER_TIMEOUT, err);
    tools->child.attempts = tools->attempts;
    return tools->attempts;
}

/* Not before a slot's first job, so that one that is never needed holds no connection. */
static bool open_tools(struct slot *slot, struct td_error *err)
{
    struct service *service = slot->service;
    const struct td_service_config *config = service->config;
    struct td_job_tools *tools = &slot->tools;
    if (tools->store)
        return true;
    struct td_stats *stats = td_stats_for_slot(service->stats);
    *tools = (struct td_job_tools){
        .log = config->kafka.log,
        .stats = stats,
        .decode = &config->decode,
        .public_url = config->public_url,
        .archive = config->archive,
        .stopping = &service->stopping,
        .queue = service->queue,
        .store = td_store_new(service->database_url),
        .child = {.cancel = &service->cancelled,
                  .timeout_ms = config->job_timeout_ms,
                  .max_memory = config->decode.limits.max_memory,
                  .share = td_budget_share(service->budget),
                  .stats = stats,
                  .log = config->kafka.log},
    };
    return (tools->producer = td_producer_open(&service->kafka, err)) &&
           (tools->chunks = td_cursor_open(&service->kafka, TD_TOPIC_CHUNKS, err)) &&
           open_attempts(slot, err);
}

static void close_tools(struct td_job_tools *tools)
{
    if (!tools->store)
        return;
    td_child_stop(&tools->child);
    td_attempts_close(tools->attempts);
    td_cursor_close(tools->chunks);
    td_producer_close(tools->producer);
    td_store_free(tools->store);
}

static bool run_jobs(struct slot *slot, struct td_error *err)
{
    struct service *service = slot->service;
    if (slot->number == 0) {
        if (!open_tools(slot, err) || !td_job_prepare(&slot->tools, err))
            return false;
        service->prepared = true;
    }
    while (!service->stopping) {
        const rd_kafka_message_t *upload = td_queue_start(service->queue, slot->number);
        if (!upload)
            continue;
        if (open_tools(slot, err) && td_job_run(&slot->tools, upload, err)) {
            td_queue_finish(service->queue, slot->number);
        } else if (err->code == TD_E_NO_OUTCOME) {
            td_attempt_release(slot->tools.attempts);
            td_queue_set_aside(service->queue, slot->number);
        } else {
            return false;
        }
    }
    return true;
}

static void *slot_thread(void *argument)
{
    struct slot *slot = argument;
    struct td_error err;
    bool ok = run_jobs(slot, &err);
    close_tools(&slot->tools);
    end_thread(slot->service, ok ? NULL : &err);
    return NULL;
}

static void read_upload(struct service *service)
{
    struct td_consumed upload;
    struct td_error err;
    if (td_consumer_next(service->consumer, &upload, &err)) {
        td_stats_reading(service->stats, TD_OK);
        if (upload.record)
            td_queue_add(service->queue, upload);
        return;
    }
    td_stats_reading(service->stats, err.code);
    td_log(&service->kafka.log, TD_LOG_WARNING, "%s: %s; will retry", td_error_name(err.code),
           err.message);
    g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
}

static bool read_uploads(struct service *service, struct td_error *err)
{
    /* Joining last leaves the partitions with workers that are able to load. */
    while (!service->prepared) {
        if (service->stopping)
            return true;
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    }
    if (!td_consumer_join(service->consumer, err))
        return false;
    td_stats_phase(service->stats, TD_WORKING);
    for (bool had_room = true; !service->stopping;) {
        bool room = td_queue_await_room(service->queue);
        if (room)
            read_upload(service);
        else if (had_room)
            td_log(&service->kafka.log, TD_LOG_DEBUG, "reads no further until an upload finishes");
        had_room = room;
        td_stats_alive(service->stats);
        td_stats_holding(service->stats, !td_queue_is_empty(service->queue));
    }
    return true;
}

static void *reader_thread(void *service)
{
    struct td_error err;
    end_thread(service, read_uploads(service, &err) ? NULL : &err);
    return NULL;
}

struct exit_timer {
    struct td_logger log;
    int64_t delay_ms;
};

static void *exit_after_delay(void *argument)
{
    struct exit_timer timer = *(struct exit_timer *)argument;
    g_free(argument);
    g_usleep((gulong)timer.delay_ms * G_TIME_SPAN_MILLISECOND);
    td_log(&timer.log, TD_LOG_WARNING,
           "stopped without an answer from PostgreSQL or Kafka; what is unfinished stays in Kafka");
    _exit(0);
}

/* A call to a silent server cannot be interrupted. Ending in the middle of one loses nothing. */
static void start_exit_timer(const struct td_logger *log, int64_t delay_ms)
{
    struct exit_timer *timer = g_new(struct exit_timer, 1);
    *timer = (struct exit_timer){*log, delay_ms};
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_after_delay, timer) == 0)
        pthread_detach(thread);
    else
        g_free(timer);
}

/* Until the jobs end. The first signal gives those in hand their grace; a second one ends that. */
static bool serve_group(struct service *service, const sigset_t *signals, int64_t grace_ms,
                        struct td_error *err)
{
    int64_t cancel_at = INT64_MAX;
    while (service->ended < service->started) {
        if (!td_consumer_poll(service->consumer, err))
            return false;
        td_stats_turn(service->stats);
        int64_t now = g_get_monotonic_time();
        if (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0) {
            td_log(&service->kafka.log, TD_LOG_INFO, "stopping");
            int64_t left_ms = service->stopping ? 0 : grace_ms;
            cancel_at = now + left_ms * G_TIME_SPAN_MILLISECOND;
            start_exit_timer(&service->kafka.log, left_ms + CLOSING_MS);
            service->stopping = true;
            td_stats_phase(service->stats, TD_STOPPING);
        }
        if (now >= cancel_at)
            service->cancelled = true;
    }
    return true;
}

static bool start_thread(struct service *service, void *(*run)(void *), void *argument,
                         struct td_error *err)
{
    int failure = pthread_create(&service->threads[service->started], NULL, run, argument);
    service->started += !failure;
    return !failure || td_fail(err, TD_E_SYSTEM, "cannot start a thread: %s", g_strerror(failure));
}

static bool start_threads(struct service *service, struct td_error *err)
{
    for (unsigned i = 0; i < service->config->jobs; i++) {
        service->slots[i] = (struct slot){.service = service, .number = i};
        if (!start_thread(service, slot_thread, &service->slots[i], err))
            return false;
    }
    return start_thread(service, reader_thread, service, err);
}

static bool run(struct service *service, const sigset_t *signals, int64_t grace_ms,
                struct td_error *err)
{
    td_log(&service->kafka.log, TD_LOG_INFO, "tracedock %s starts, with librdkafka %s", TD_VERSION,
           rd_kafka_version_str());
    bool ok = start_threads(service, err) && serve_group(service, signals, grace_ms, err);
    service->stopping = service->cancelled = true;
    td_stats_phase(service->stats, TD_STOPPING);
    for (unsigned i = 0; i < service->started; i++)
        pthread_join(service->threads[i], NULL);

    const struct td_error *end = &service->end;
    if (!ok || end->code == TD_OK)
        return ok;
    if (end->code != TD_E_CANCELLED)
        return td_fail(err, end->code, "%s", end->message);
    td_log(&service->kafka.log, TD_LOG_INFO, "%s; what is unfinished stays in Kafka", end->message);
    return true;
}

static bool check_config(const struct td_service_config *config, struct td_error *err)
{
    if (config->jobs < 1 || config->jobs > MAX_JOBS)
        return td_fail(err, TD_E_USAGE, "--jobs must be from 1 to %d", MAX_JOBS);
    if (config->job_timeout_ms < MIN_JOB_TIMEOUT_MS)
        return td_fail(err, TD_E_USAGE, "--job-timeout must be at least %dms", MIN_JOB_TIMEOUT_MS);
    return config->stall_timeout_ms >= MIN_STALL_TIMEOUT_MS ||
           td_fail(err, TD_E_USAGE, "--stall-timeout must be at least %dms", MIN_STALL_TIMEOUT_MS);
}

static bool start_monitor(struct service *service, const struct td_service_config *config,
                          struct td_error *err)
{
    if (config->listen)
        service->monitor = td_monitor_start(config->listen, &config->kafka, config->database_url,
                                            service->consumer, service->stats, err);
    return service->monitor || !config->listen;
}

bool td_service_run(const struct td_service_config *config, struct td_error *err)
{
    if (!check_config(config, err))
        return false;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    /* A cap on file size is then a full disk, here and in the child, and not a trace's crash. */
    (void)signal(SIGXFSZ, SIG_IGN);

    struct service service = {
        .config = config,
        .kafka = config->kafka,
        .stats = td_stats_new(config->stall_timeout_ms),
        .budget = td_budget_new(td_child_budget(config->decode.limits.max_memory)),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    service.kafka.cancel = &service.cancelled;
    service.kafka.log_failures = true;
    service.kafka.chunk_cache = td_chunk_cache_new(config->decode.spool_dir);

    bool ok = (service.database_url = td_db_impatient_url(config->database_url, err)) &&
              (service.consumer = td_consumer_open(&service.kafka, err)) &&
              (service.queue = td_queue_new(service.consumer, config->jobs)) &&
              start_monitor(&service, config, err) &&
              run(&service, &signals, config->stop_grace_ms, err);

    td_queue_free(service.queue);
    td_consumer_leave(service.consumer);
    td_monitor_stop(service.monitor);
    td_consumer_close(service.consumer);
    g_free(service.database_url);
    td_budget_free(service.budget);
    td_stats_free(service.stats);
    td_chunk_cache_free(service.kafka.chunk_cache);
    return ok;
}
