#include "worker/monitor/monitor.h"

#include "store/ping.h"
#include "worker/monitor/backlog.h"
#include "worker/monitor/http.h"
#include "worker/monitor/metrics.h"
#include "worker/monitor/watcher.h"

enum {
    KAFKA_TIMEOUT_MS = 5000, /* also how long a silent broker can delay the worker's exit */
};

struct td_monitor {
    struct td_kafka_config kafka;
    struct td_consumer *consumer;
    struct td_stats *stats;
    struct td_http *http;
    atomic_bool stopping;

    struct td_watcher watchers[TD_DEPENDENCY_COUNT];
    struct td_backlog *backlog;
    struct td_pinger *pinger;

    pthread_mutex_t mutex;
    GArray *waiting; /* the latest measurement; NULL if it failed */
};

static const char *why_unhealthy(void *context)
{
    const struct td_monitor *monitor = context;
    struct td_figures figures = td_stats_read(monitor->stats);
    return td_why_unhealthy(&figures, g_get_monotonic_time());
}

static const char *why_unready(void *context)
{
    const struct td_monitor *monitor = context;
    struct td_figures figures = td_stats_read(monitor->stats);
    return td_why_unready(&figures);
}

static void expose(void *context, struct td_exposition *page)
{
    struct td_monitor *monitor = context;
    struct td_figures figures = td_stats_read(monitor->stats);
    pthread_mutex_lock(&monitor->mutex);
    td_worker_expose(&figures, monitor->waiting, page);
    pthread_mutex_unlock(&monitor->mutex);
}

static bool probe_database(void *context, struct td_error *err)
{
    struct td_monitor *monitor = context;
    bool up = td_ping(monitor->pinger, &monitor->stopping, err);
    td_stats_dependency(monitor->stats, TD_NEEDS_DATABASE, up);
    return up;
}

static bool is_any_ours(struct td_consumer *consumer, const GArray *waiting)
{
    for (unsigned i = 0; i < waiting->len; i++)
        if (g_array_index(waiting, struct td_waiting, i).count &&
            td_consumer_may_own(consumer, (int32_t)i))
            return true;
    return false;
}

static bool probe_kafka(void *context, struct td_error *err)
{
    struct td_monitor *monitor = context;
    GArray *waiting = td_backlog_measure(monitor->backlog, err);
    if (waiting)
        td_stats_backlog(monitor->stats, is_any_ours(monitor->consumer, waiting));
    pthread_mutex_lock(&monitor->mutex);
    g_clear_pointer(&monitor->waiting, g_array_unref);
    monitor->waiting = waiting;
    pthread_mutex_unlock(&monitor->mutex);
    td_stats_dependency(monitor->stats, TD_NEEDS_KAFKA, waiting != NULL);
    return waiting != NULL;
}

static const struct service {
    const char *name;
    bool (*probe)(void *context, struct td_error *err);
} services[TD_DEPENDENCY_COUNT] = {
    [TD_NEEDS_DATABASE] = {"PostgreSQL", probe_database},
    [TD_NEEDS_KAFKA] = {"Kafka", probe_kafka},
};

/* While the worker starts, its job thread says what it waits for. */
static bool is_working(void *context)
{
    const struct td_monitor *monitor = context;
    return td_stats_read(monitor->stats).phase == TD_WORKING;
}

static bool start_watchers(struct td_monitor *monitor, struct td_error *err)
{
    for (int i = 0; i < TD_DEPENDENCY_COUNT; i++) {
        monitor->watchers[i] = (struct td_watcher){.service = services[i].name,
                                                   .probe = services[i].probe,
                                                   .may_warn = is_working,
                                                   .context = monitor,
                                                   .log = &monitor->kafka.log,
                                                   .stopping = &monitor->stopping};
        if (!td_watcher_start(&monitor->watchers[i], err))
            return false;
    }
    return true;
}

struct td_monitor *td_monitor_start(const char *address, const struct td_kafka_config *kafka,
                                    const char *database_url, struct td_consumer *consumer,
                                    struct td_stats *stats, struct td_error *err)
{
    struct td_monitor *monitor = g_new(struct td_monitor, 1);
    *monitor = (struct td_monitor){.kafka = *kafka,
                                   .pinger = td_pinger_new(database_url),
                                   .consumer = consumer,
                                   .stats = stats,
                                   .mutex = PTHREAD_MUTEX_INITIALIZER};
    monitor->kafka.cancel = &monitor->stopping;
    monitor->kafka.log_failures = false; /* the worker's other clients report the same ones */
    monitor->kafka.timeout_ms = MIN(kafka->timeout_ms, KAFKA_TIMEOUT_MS);

    struct td_http_handler handler = {why_unhealthy, why_unready, expose, monitor};
    if (!(monitor->http = td_http_start(address, handler, &kafka->log, err)) ||
        !(monitor->backlog = td_backlog_open(&monitor->kafka, err)) ||
        !start_watchers(monitor, err)) {
        td_monitor_stop(monitor);
        return NULL;
    }
    return monitor;
}

void td_monitor_stop(struct td_monitor *monitor)
{
    if (!monitor)
        return;
    monitor->stopping = true;
    td_http_stop(monitor->http);
    for (int i = 0; i < TD_DEPENDENCY_COUNT; i++)
        td_watcher_join(&monitor->watchers[i]);
    td_backlog_close(monitor->backlog);
    td_pinger_free(monitor->pinger);
    g_clear_pointer(&monitor->waiting, g_array_unref);
    pthread_mutex_destroy(&monitor->mutex);
    g_free(monitor);
}
