#include "server/server.h"

#include "server/api/lanes.h"
#include "server/api/senders.h"
#include "server/api/waiters.h"
#include "server/http/daemon.h"
#include "server/monitor/health.h"
#include "server/notify/notifier.h"
#include "server/pages/frame.h"
#include "server/routes.h"
#include "transport/webhook.h"
#include "worker/monitor/http.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define DEFAULT_ADDRESS "127.0.0.1:8080"

enum {
    TICK_MS = 100,
    /* An arena keeps what its threads have freed, and glibc would make eight for each core. */
    MALLOC_ARENAS = 2,
};

struct server {
    struct td_server_context context;
    struct td_http_config http;
    sigset_t signals;
    struct td_jobs jobs;
    struct td_daemon *daemon;
    struct td_webhook *webhook; /* or NULL */
    struct td_notifier *notifier;
    struct td_http *monitor; /* or NULL */
};

static sigset_t block_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); /* a cap on file size is then a full disk */
    return signals;
}

/* A request holds a socket and a spool file, and the usual limit is 1,024. */
static void allow_more_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static const char *why_unhealthy(void *context)
{
    const struct server *server = context;
    return td_health_why_unhealthy(server->context.health);
}

static const char *why_unready(void *context)
{
    const struct server *server = context;
    return td_health_why_unready(server->context.health);
}

static void expose(void *context, struct td_exposition *page)
{
    struct server *server = context;
    td_health_expose(server->context.health, page);
    td_daemon_expose(server->daemon, page);
    td_notifier_expose(server->notifier, page);
}

static bool start_monitor(struct server *server, const char *address, struct td_error *err)
{
    struct td_http_handler handler = {why_unhealthy, why_unready, expose, server};
    if (address)
        server->monitor = td_http_start(address, handler, &server->context.log, err);
    return server->monitor || !address;
}

/* False if a signal has come. */
static bool tick(struct server *server)
{
    td_daemon_tick(server->daemon);
    td_health_turn(server->context.health);
    struct timespec pause = {.tv_nsec = TICK_MS * 1000000L};
    return sigtimedwait(&server->signals, NULL, &pause) < 0;
}

/* A second signal ends the grace. */
static void drain(struct server *server, int64_t grace_ms)
{
    const struct td_logger *log = &server->context.log;
    struct td_daemon *daemon = server->daemon;
    td_health_retire(server->context.health);
    td_daemon_drain(daemon);
    td_log(log, TD_LOG_INFO, "stopping, with %u requests in flight", td_daemon_in_flight(daemon));
    int64_t deadline = g_get_monotonic_time() + grace_ms * G_TIME_SPAN_MILLISECOND;
    for (unsigned left; (left = td_daemon_in_flight(daemon));) {
        if (g_get_monotonic_time() < deadline && tick(server))
            continue;
        /* A handler that is blocked cannot be joined, and none has promised anything yet. */
        td_log(log, TD_LOG_WARNING, "giving up %u requests (--drain-timeout)", left);
        _exit(0);
    }
    if (!td_notifier_retire(server->notifier))
        _exit(0); /* its event is still in the outbox */
}

/* Leaves what it has started to stop(), even if it fails. */
static bool start(struct server *server, const struct td_server_config *config,
                  struct td_error *err)
{
    struct td_server_context *context = &server->context;
    context->waiters = td_waiters_new();
    context->downloads = td_lanes_new();
    context->jobs = &server->jobs;
    server->http.listen = config->http.listen ? config->http.listen : DEFAULT_ADDRESS;
    server->http.routes = td_routes;
    server->http.error_page = td_frame_error;
    if (!td_webhook_open(config->webhook_url, config->webhook_secret_file, &server->webhook, err) ||
        !(context->health = td_health_start(context, err)))
        return false;
    context->senders = td_senders_new(context->kafka, td_health_kafka_is_away(context->health));
    if (!(server->daemon = td_daemon_start(&server->http, context, err)))
        return false;
    server->notifier = td_notifier_start(context, server->webhook);
    return start_monitor(server, config->monitor_listen, err);
}

static void stop(struct server *server)
{
    struct td_server_context *context = &server->context;
    td_http_stop(server->monitor);
    td_notifier_stop(server->notifier);
    td_webhook_close(server->webhook);
    td_daemon_stop(server->daemon);
    td_senders_free(context->senders);
    td_health_stop(context->health);
    td_lanes_free(context->downloads);
    td_waiters_free(context->waiters);
}

bool td_server_run(const struct td_server_config *config, struct td_error *err)
{
    if (!config->jobs)
        return td_fail(err, TD_E_USAGE, "--jobs must be at least 1");
    allow_more_files();
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    struct server server = {.context = config->context,
                            .http = config->http,
                            .signals = block_signals(),
                            .jobs = td_jobs_make(config->jobs,
                                                 (unsigned)config->http.limits.max_connections,
                                                 config->job_timeout_ms)};
    bool ok = start(&server, config, err);
    if (ok) {
        td_log(&server.context.log, TD_LOG_INFO, "serving %s on port %u",
               config->http.tls_cert_file ? "https" : "http", td_daemon_port(server.daemon));
        while (tick(&server))
            continue;
        drain(&server, config->stop_grace_ms);
    }
    stop(&server);
    return ok;
}

void td_server_do_job(struct td_server_config *config)
{
    config->context.kafka = NULL;
    td_job_serve(&config->context, td_job_kinds);
}
