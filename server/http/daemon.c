#include "server/http/daemon.h"

#include "base/secret.h"
#include "server/http/steps.h"
#include "worker/monitor/http.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <unistd.h>

enum {
    SURPLUS_CONNECTIONS = 64,      /* beyond the limit, to be told so; any more are closed */
    CONNECTION_MEMORY = 128 << 10, /* for the headers, and then the buffer of the body */
};

struct td_daemon {
    struct td_http_shared shared;
    struct MHD_Daemon *inner;
    char *certificate, *key;
    char *database_url;
    unsigned port;
    atomic_uint slow_clients;
    int drained_socket; /* ours to close, once the library has given it back; or -1 */
};

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event)
{
    struct td_http_shared *shared = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        struct td_http_client *closed = *client;
        /* The library does not call on_end if parameters have used up the connection's memory. */
        if (closed->exchange)
            td_exchange_end(closed->exchange, false);
        td_clients_remove(shared->clients, closed);
        return;
    }
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *client = td_clients_add(shared->clients, socket, td_next_deadline(shared));
}

/* The one call that sees the address before the library has decoded its slashes and NULs. */
static void *on_first_line(void *context, const char *target, struct MHD_Connection *connection)
{
    return td_exchange_begin(context, connection, target);
}

static enum MHD_Result on_request(G_GNUC_UNUSED void *context,
                                  G_GNUC_UNUSED struct MHD_Connection *connection,
                                  G_GNUC_UNUSED const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version, const char *data, size_t *size,
                                  void **state)
{
    struct td_exchange *exchange = *state;
    if (!exchange || exchange->status) /* the library is closing the connection */
        return MHD_NO;
    if (!exchange->method)
        return td_exchange_on_headers(exchange, method);
    if (!*size)
        return td_exchange_on_complete(exchange);
    td_exchange_on_data(exchange, td_bytes(data, *size));
    *size = 0;
    return MHD_YES;
}

static void on_end(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct MHD_Connection *connection,
                   void **state, enum MHD_RequestTerminationCode how)
{
    if (*state)
        td_exchange_end(g_steal_pointer(state), how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
}

static bool check_limits(const struct td_http_limits *limits, struct td_error *err)
{
    const struct {
        const char *flag;
        uint64_t value, most;
        const char *unit;
    } ranges[] = {
        {"--max-connections", limits->max_connections, 10000, ""},
        {"--database-connections", limits->database_connections, 1000, ""},
        {"--client-timeout", limits->client_timeout_ms / 1000, 86400, " seconds"},
        {"--min-transfer-rate", limits->min_transfer_rate, 1 << 30, " bytes"},
        {"--max-requests", limits->max_requests, UINT32_MAX, ""},
        {"--max-failed-logins", limits->max_failed_logins, UINT32_MAX, ""},
        {"--spool-room", limits->spool_room, UINT64_C(1) << 43, " bytes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        if (ranges[i].value < 1 || ranges[i].value > ranges[i].most)
            return td_fail(err, TD_E_USAGE, "%s must be from 1 to %" PRIu64 "%s", ranges[i].flag,
                           ranges[i].most, ranges[i].unit);
    return true;
}

static bool read_public_url(struct td_http_shared *shared, struct td_error *err)
{
    const char *url = shared->context->public_url;
    g_autoptr(GRegex) form = g_regex_new(
        "\\A(https?://[][A-Za-z0-9._:-]+)((?:/[A-Za-z0-9._~%-]+)*)/?\\z", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (url && !g_regex_match(form, url, 0, &match))
        return td_fail(err, TD_E_USAGE, "--public-url takes http[s]://HOST[:PORT][/PATH]");
    shared->public_origin = url ? g_match_info_fetch(match, 1) : NULL;
    shared->prefix = url ? g_match_info_fetch(match, 2) : g_strdup("");
    return true;
}

static bool read_tls_files(struct td_daemon *daemon, struct td_error *err)
{
    const struct td_http_config *config = daemon->shared.config;
    if (!config->tls_cert_file != !config->tls_key_file)
        return td_fail(err, TD_E_USAGE, "--tls-cert-file and --tls-key-file go together");
    if (!config->tls_cert_file)
        return true;
    daemon->certificate = td_secret_read_text("--tls-cert-file", config->tls_cert_file, err);
    if (daemon->certificate)
        daemon->key = td_secret_read_text("--tls-key-file", config->tls_key_file, err);
    return daemon->key != NULL;
}

static bool is_on_loopback(int socket)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = {.v6 = {0}};
    getsockname(socket, &own.any, &(socklen_t){sizeof own});
    return own.any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&own.v6.sin6_addr)
               : ntohl(own.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool start_library(struct td_daemon *daemon, struct td_error *err)
{
    struct td_http_shared *shared = &daemon->shared;
    const struct td_http_limits *limits = &shared->config->limits;
    int socket = td_http_listen(shared->config->listen, &daemon->port, err);
    if (socket < 0)
        return false;
    shared->is_local = is_on_loopback(socket);
    struct MHD_OptionItem plain[] = {{MHD_OPTION_END, 0, NULL}};
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, daemon->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, daemon->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL}};
    // clang-format off
    daemon->inner = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            (daemon->key ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, NULL,
        MHD_OPTION_LISTEN_SOCKET, socket,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, shared,
        MHD_OPTION_URI_LOG_CALLBACK, on_first_line, shared,
        MHD_OPTION_NOTIFY_COMPLETED, on_end, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)limits->max_connections + SURPLUS_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(limits->client_timeout_ms / 1000),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_ARRAY, daemon->key ? tls : plain,
        MHD_OPTION_END);
    // clang-format on
    if (daemon->inner)
        return true;
    return daemon->key ? td_fail(err, TD_E_USAGE,
                                 "--tls-cert-file and --tls-key-file must be a certificate and "
                                 "its key, in PEM and without a passphrase")
                       : td_fail(err, TD_E_SYSTEM, "cannot start the HTTP server");
}

struct td_daemon *td_daemon_start(const struct td_http_config *config,
                                  struct td_server_context *context, struct td_error *err)
{
    const struct td_http_limits *limits = &config->limits;
    char *database_url = NULL;
    if (!check_limits(limits, err) ||
        !(database_url = td_db_impatient_url(context->database_url, err)))
        return NULL;
    struct td_daemon *daemon = g_new(struct td_daemon, 1);
    *daemon = (struct td_daemon){
        .shared = {.config = config,
                   .context = context,
                   .pool = td_pool_new(database_url, (unsigned)limits->database_connections),
                   .clients = td_clients_new((unsigned)limits->max_connections),
                   .requests = td_rate_new(limits->max_requests),
                   .failed_logins = td_rate_new(limits->max_failed_logins),
                   .traffic = td_traffic_new(config->routes)},
        .database_url = database_url,
        .drained_socket = -1};
    if (read_public_url(&daemon->shared, err) && read_tls_files(daemon, err) &&
        start_library(daemon, err))
        return daemon;
    td_daemon_stop(daemon);
    return NULL;
}

unsigned td_daemon_port(const struct td_daemon *daemon)
{
    return daemon->port;
}

void td_daemon_tick(struct td_daemon *daemon)
{
    daemon->slow_clients += td_clients_cut_late(daemon->shared.clients);
}

void td_daemon_expose(struct td_daemon *daemon, struct td_exposition *page)
{
    struct td_http_shared *shared = &daemon->shared;
    td_expose_single(page, "tracedock_server_requests_in_flight", "gauge", "Requests in hand.",
                     shared->in_flight);
    td_expose_single(page, "tracedock_server_connections", "gauge",
                     "Open connections, of --max-connections.", td_clients_count(shared->clients));
    td_expose_single(page, "tracedock_server_database_connections_in_use", "gauge",
                     "Those that requests hold, of --database-connections.",
                     td_pool_in_use(shared->pool));
    td_expose_single(page, "tracedock_server_spool_bytes", "gauge",
                     "What bodies in flight have claimed, of --spool-room.",
                     (double)shared->spooled);
    td_expose_single(page, "tracedock_server_slow_clients_total", "counter",
                     "Connections that were closed for being slow or idle.", daemon->slow_clients);
    td_traffic_expose(shared->traffic, page);
}

void td_daemon_drain(struct td_daemon *daemon)
{
    daemon->shared.stopping = true;
    daemon->drained_socket = MHD_quiesce_daemon(daemon->inner);
    /* New clients are refused at once, and not left in the backlog. Closing it must wait until the
     * library's thread has ended. */
    shutdown(daemon->drained_socket, SHUT_RDWR);
}

unsigned td_daemon_in_flight(const struct td_daemon *daemon)
{
    return daemon->shared.in_flight;
}

void td_daemon_stop(struct td_daemon *daemon)
{
    if (!daemon)
        return;
    struct td_http_shared *shared = &daemon->shared;
    if (daemon->inner)
        MHD_stop_daemon(daemon->inner);
    if (daemon->drained_socket >= 0)
        close(daemon->drained_socket);
    td_pool_free(shared->pool);
    td_clients_free(shared->clients);
    td_rate_free(shared->requests);
    td_rate_free(shared->failed_logins);
    td_traffic_free(shared->traffic);
    g_free(daemon->database_url);
    g_free(shared->prefix);
    g_free(shared->public_origin);
    g_free(daemon->certificate);
    g_free(daemon->key);
    g_free(daemon);
}
