#include "server/server.h"

#include "server/api/lanes.h"
#include "server/api/senders.h"
#include "server/api/waiters.h"
#include "server/http/daemon.h"
#include "server/routes.h"

#include <signal.h>

#define DEFAULT_ADDRESS "127.0.0.1:8080"

enum {
    TICK_MS = 100,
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

/* False once a signal has come. */
static bool tick(struct td_daemon *daemon, const sigset_t *signals)
{
    td_daemon_tick(daemon);
    return sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = TICK_MS * 1000000L}) < 0;
}

static void serve(const struct td_server_config *config, struct td_daemon *daemon,
                  const sigset_t *signals)
{
    const struct td_logger *log = &config->context.log;
    td_log(log, TD_LOG_INFO, "serving %s on port %u", config->http.tls_cert_file ? "https" : "http",
           td_daemon_port(daemon));
    while (tick(daemon, signals))
        continue;

    td_daemon_drain(daemon);
    td_log(log, TD_LOG_INFO, "stopping, with %u requests in flight", td_daemon_in_flight(daemon));
    int64_t deadline = g_get_monotonic_time() + config->stop_grace_ms * G_TIME_SPAN_MILLISECOND;
    while (td_daemon_in_flight(daemon) && g_get_monotonic_time() < deadline &&
           tick(daemon, signals))
        continue;
}

bool td_server_run(const struct td_server_config *config, struct td_error *err)
{
    if (!config->jobs)
        return td_fail(err, TD_E_USAGE, "--jobs must be at least 1");
    sigset_t signals = block_signals();
    struct td_server_context context = config->context;
    context.senders = td_senders_new(context.kafka);
    context.waiters = td_waiters_new();
    context.downloads = td_lanes_new();
    struct td_jobs jobs = td_jobs_make(config->jobs, (unsigned)config->http.limits.max_connections,
                                       config->job_timeout_ms);
    context.jobs = &jobs;
    struct td_http_config http = config->http;
    http.listen = http.listen ? http.listen : DEFAULT_ADDRESS;
    http.routes = td_routes;
    http.error_page = td_show_error;

    struct td_daemon *daemon = td_daemon_start(&http, &context, err);
    if (daemon)
        serve(config, daemon, &signals);
    td_daemon_stop(daemon);
    td_lanes_free(context.downloads);
    td_waiters_free(context.waiters);
    td_senders_free(context.senders);
    return daemon != NULL;
}

void td_server_do_job(struct td_server_config *config)
{
    config->context.kafka = NULL;
    td_job_serve(&config->context, td_job_kinds);
}
