#include "worker/job/service.h"

#include "transport/kafka/consumer.h"
#include "worker/job/job.h"
#include "worker/monitor/monitor.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    MIN_JOB_TIMEOUT_MS = 100,
    HEARTBEATS_PER_TIMEOUT = 10,
    CLOSING_MS = 5000, /* after the grace, to release the attempt and leave the group */
};

struct service {
    struct td_kafka_config kafka;
    struct td_consumer *consumer;
    struct td_monitor *monitor; /* NULL without a port */
    struct td_job_tools tools;

    atomic_bool stopping;     /* start no further job, and retry nothing */
    atomic_bool cancelled;    /* also drop the job in hand */
    atomic_bool jobs_ended;   /* after which `jobs_end` may be read */
    struct td_error jobs_end; /* TD_E_CANCELLED if one was dropped */
};

static bool work(struct service *service, struct td_error *err)
{
    /* Joining last leaves the partitions with workers that are able to load. */
    if (!td_job_prepare(&service->tools, err) || !td_consumer_join(service->consumer, err))
        return false;
    td_stats_phase(service->tools.stats, TD_WORKING);
    while (!service->stopping) {
        g_autoptr(rd_kafka_message_t) upload = td_consumer_next(service->consumer);
        if (!upload)
            continue;
        if (!td_job_run(&service->tools, upload, err))
            return false;
        td_consumer_commit(service->consumer, upload);
    }
    return true;
}

static void *job_thread(void *argument)
{
    struct service *service = argument;
    if (work(service, &service->jobs_end))
        service->jobs_end.code = TD_OK;
    td_child_stop(&service->tools.child);
    service->jobs_ended = true;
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

/* Until the jobs end. The first signal gives the job in hand its grace; a second one ends that. */
static bool serve_group(struct service *service, const sigset_t *signals, int64_t grace_ms,
                        struct td_error *err)
{
    int64_t cancel_at = INT64_MAX;
    while (!service->jobs_ended) {
        if (!td_consumer_poll(service->consumer, err)) {
            service->stopping = service->cancelled = true;
            return false;
        }
        td_stats_turn(service->tools.stats);
        int64_t now = g_get_monotonic_time();
        if (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0) {
            td_log(&service->kafka.log, TD_LOG_INFO, "stopping");
            int64_t left_ms = service->stopping ? 0 : grace_ms;
            cancel_at = now + left_ms * G_TIME_SPAN_MILLISECOND;
            start_exit_timer(&service->kafka.log, left_ms + CLOSING_MS);
            service->stopping = true;
            td_stats_phase(service->tools.stats, TD_STOPPING);
        }
        if (now >= cancel_at)
            service->cancelled = true;
    }
    return true;
}

static bool run(struct service *service, const sigset_t *signals, int64_t grace_ms,
                struct td_error *err)
{
    td_log(&service->kafka.log, TD_LOG_INFO, "tracedock %s starts, with librdkafka %s", TD_VERSION,
           rd_kafka_version_str());
    pthread_t jobs;
    int failure = pthread_create(&jobs, NULL, job_thread, service);
    if (failure)
        return td_fail(err, TD_E_SYSTEM, "cannot start a thread: %s", g_strerror(failure));
    bool ok = serve_group(service, signals, grace_ms, err);
    td_stats_phase(service->tools.stats, TD_STOPPING);
    pthread_join(jobs, NULL);

    const struct td_error *end = &service->jobs_end;
    if (!ok || end->code == TD_OK)
        return ok;
    if (end->code != TD_E_CANCELLED)
        return td_fail(err, end->code, "%s", end->message);
    td_log(&service->kafka.log, TD_LOG_INFO, "%s; what is unfinished stays in Kafka", end->message);
    return true;
}

/* A silent worker loses its upload when it loses its partitions, so its successor need not wait. */
static bool open_attempts(struct service *service, const struct td_service_config *config,
                          struct td_error *err)
{
    if (config->job_timeout_ms < MIN_JOB_TIMEOUT_MS)
        return td_fail(err, TD_E_USAGE, "--job-timeout must be at least %dms", MIN_JOB_TIMEOUT_MS);
    int64_t lifetime_ms = td_consumer_session_ms(service->consumer);
    int64_t heartbeat_ms = MIN(lifetime_ms, config->job_timeout_ms) / HEARTBEATS_PER_TIMEOUT;
    struct td_job_tools *tools = &service->tools;
    tools->attempts = td_attempts_open(config->database_url, lifetime_ms, heartbeat_ms, err);
    tools->child.attempts = tools->attempts;
    return tools->attempts;
}

static bool start_monitor(struct service *service, const struct td_service_config *config,
                          struct td_error *err)
{
    if (config->listen)
        service->monitor = td_monitor_start(config->listen, &config->kafka, config->database_url,
                                            service->tools.stats, err);
    return service->monitor || !config->listen;
}

bool td_service_run(const struct td_service_config *config, struct td_error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    /* A cap on file size is then a full disk, here and in the child, and not a trace's crash. */
    (void)signal(SIGXFSZ, SIG_IGN);

    struct service service = {.kafka = config->kafka};
    service.kafka.cancel = &service.cancelled;
    service.kafka.log_failures = true;
    struct td_job_tools *tools = &service.tools;
    *tools = (struct td_job_tools){
        .log = config->kafka.log,
        .stats = td_stats_new(),
        .decode = &config->decode,
        .spool_dir = config->spool_dir,
        .stopping = &service.stopping,
        .store = td_store_new(config->database_url),
        .child = {.cancel = &service.cancelled,
                  .timeout_ms = config->job_timeout_ms,
                  .max_memory = config->decode.limits.max_memory},
    };

    bool ok = (tools->producer = td_producer_open(&service.kafka, err)) &&
              (tools->chunks = td_cursor_open(&service.kafka, TD_TOPIC_CHUNKS, err)) &&
              (service.consumer =
                   td_consumer_open(&service.kafka, td_cursor_client(tools->chunks), err)) &&
              open_attempts(&service, config, err) && start_monitor(&service, config, err) &&
              run(&service, &signals, config->stop_grace_ms, err);

    td_attempts_close(tools->attempts);
    td_consumer_close(service.consumer);
    td_cursor_close(tools->chunks);
    td_producer_close(tools->producer);
    td_store_free(tools->store);
    td_monitor_stop(service.monitor);
    td_stats_free(tools->stats);
    return ok;
}
