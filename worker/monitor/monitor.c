#include "worker/monitor/monitor.h"

#include "store/ping.h"
#include "worker/monitor/backlog.h"
#include "worker/monitor/http.h"
#include "worker/monitor/metrics.h"

#include <pthread.h>

enum {
    KAFKA_TIMEOUT_MS = 5000, /* also how long a silent broker can delay the worker's exit */
    /* Every worker measures every partition, so the costlier a probe is, the rarer. */
    PAUSE_PER_WORK = 20,
    MIN_PAUSE_MS = 1000,
    MAX_PAUSE_MS = 15000,
    TICK_MS = 50,
};

struct watcher {
    struct td_monitor *monitor; /* NULL unless the thread runs */
    enum td_dependency dependency;
    pthread_t thread;
};

struct td_monitor {
    struct td_kafka_config kafka;
    struct td_consumer *consumer;
    struct td_stats *stats;
    struct td_http *http;
    atomic_bool stopping;

    struct watcher watchers[TD_DEPENDENCY_COUNT];
    struct td_backlog *backlog;
    struct td_pinger *pinger;

    pthread_mutex_t mutex;
    GArray *waiting; /* the latest measurement; NULL if it failed */
};

static struct td_http_reply probe_reply(const char *problem)
{
    return (struct td_http_reply){problem ? 503 : 200, "text/plain",
                                  g_strconcat(problem ? problem : "ok", "\n", NULL)};
}

static struct td_http_reply answer(void *context, const char *path)
{
    struct td_monitor *monitor = context;
    struct td_figures figures = td_stats_read(monitor->stats);
    if (g_str_equal(path, "/healthz"))
        return probe_reply(td_why_unhealthy(&figures, g_get_monotonic_time()));
    if (g_str_equal(path, "/readyz"))
        return probe_reply(td_why_unready(&figures));
    if (!g_str_equal(path, "/metrics"))
        return (struct td_http_reply){404, "text/plain",
                                      g_strdup("try /healthz, /readyz or /metrics\n")};
    pthread_mutex_lock(&monitor->mutex);
    char *text = td_metrics_text(&figures, monitor->waiting);
    pthread_mutex_unlock(&monitor->mutex);
    return (struct td_http_reply){200, TD_METRICS_CONTENT_TYPE, text};
}

static bool probe_database(struct td_monitor *monitor, struct td_error *err)
{
    return td_ping(monitor->pinger, &monitor->stopping, err);
}

static bool is_any_ours(struct td_consumer *consumer, const GArray *waiting)
{
    for (unsigned i = 0; i < waiting->len; i++)
        if (g_array_index(waiting, struct td_waiting, i).count &&
            td_consumer_may_own(consumer, (int32_t)i))
            return true;
    return false;
}

static bool probe_kafka(struct td_monitor *monitor, struct td_error *err)
{
    GArray *waiting = td_backlog_measure(monitor->backlog, err);
    if (waiting)
        td_stats_backlog(monitor->stats, is_any_ours(monitor->consumer, waiting));
    pthread_mutex_lock(&monitor->mutex);
    g_clear_pointer(&monitor->waiting, g_array_unref);
    monitor->waiting = waiting;
    pthread_mutex_unlock(&monitor->mutex);
    return waiting != NULL;
}

static const struct service {
    const char *name;
    bool (*probe)(struct td_monitor *monitor, struct td_error *err);
} services[TD_DEPENDENCY_COUNT] = {
    [TD_NEEDS_DATABASE] = {"PostgreSQL", probe_database},
    [TD_NEEDS_KAFKA] = {"Kafka", probe_kafka},
};

static void pause_probing(const struct td_monitor *monitor, int64_t ms)
{
    for (ms = CLAMP(ms, MIN_PAUSE_MS, MAX_PAUSE_MS); ms > 0 && !monitor->stopping; ms -= TICK_MS)
        g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);
}

static void *watch(void *argument)
{
    const struct watcher *watcher = argument;
    const struct service *service = &services[watcher->dependency];
    struct td_monitor *monitor = watcher->monitor;
    for (bool was_up = false, warned = false; !monitor->stopping;) {
        struct td_error err;
        int64_t start = g_get_monotonic_time();
        bool up = service->probe(monitor, &err);
        int64_t work_ms = (g_get_monotonic_time() - start) / G_TIME_SPAN_MILLISECOND;
        td_stats_dependency(monitor->stats, watcher->dependency, up);

        /* While the worker starts, its job thread says what it waits for. */
        if (!up && !warned && td_stats_read(monitor->stats).phase == TD_WORKING) {
            td_log(&monitor->kafka.log, TD_LOG_WARNING, "not ready: %s: %s",
                   td_error_name(err.code), err.message);
            warned = true;
        } else if (up && warned) {
            td_log(&monitor->kafka.log, TD_LOG_INFO, "%s answers again", service->name);
            warned = false;
        }
        pause_probing(monitor,
                      up && was_up ? PAUSE_PER_WORK * work_ms : 0); /* connecting is no measure */
        was_up = up;
    }
    return NULL;
}

static bool start_watchers(struct td_monitor *monitor, struct td_error *err)
{
    for (enum td_dependency dependency = 0; dependency < TD_DEPENDENCY_COUNT; dependency++) {
        struct watcher *watcher = &monitor->watchers[dependency];
        *watcher = (struct watcher){.monitor = monitor, .dependency = dependency};
        int failure = pthread_create(&watcher->thread, NULL, watch, watcher);
        if (failure) {
            watcher->monitor = NULL;
            return td_fail(err, TD_E_SYSTEM, "cannot start a thread: %s", g_strerror(failure));
        }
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

    if (!(monitor->http = td_http_start(address, (struct td_http_handler){answer, monitor}, err)) ||
        !(monitor->backlog = td_backlog_open(&monitor->kafka, err)) ||
        !start_watchers(monitor, err)) {
        td_monitor_stop(monitor);
        return NULL;
    }
    td_log(&kafka->log, TD_LOG_INFO, "serving /healthz, /readyz and /metrics on port %u",
           td_http_port(monitor->http));
    return monitor;
}

void td_monitor_stop(struct td_monitor *monitor)
{
    if (!monitor)
        return;
    monitor->stopping = true;
    td_http_stop(monitor->http);
    for (int i = 0; i < TD_DEPENDENCY_COUNT; i++)
        if (monitor->watchers[i].monitor)
            pthread_join(monitor->watchers[i].thread, NULL);
    td_backlog_close(monitor->backlog);
    td_pinger_free(monitor->pinger);
    g_clear_pointer(&monitor->waiting, g_array_unref);
    pthread_mutex_destroy(&monitor->mutex);
    g_free(monitor);
}
