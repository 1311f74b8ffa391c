#include "worker/monitor/http.h"

#include <errno.h>
#include <glib.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum {
    MAX_CONNECTIONS = 256,
    IDLE_SECONDS = 10,
};

struct td_http {
    struct MHD_Daemon *daemon;
    struct td_http_handler handler;
};

struct reply {
    unsigned status;
    const char *content_type;
    char *body;
};

static struct addrinfo *resolve(const char *address, struct td_error *err)
{
    g_autoptr(GRegex) form = g_regex_new("\\A(?|\\[(.+)\\]|([^:]*)):([0-9]+)\\z", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_auto(GStrv) parts =
        g_regex_match(form, address, 0, &match) ? g_match_info_fetch_all(match) : NULL;
    if (!parts || !g_ascii_string_to_unsigned(parts[2], 10, 0, UINT16_MAX, NULL, NULL)) {
        td_fail(err, TD_E_USAGE, "expected HOST:PORT, such as 0.0.0.0:9464 or [::]:9464");
        return NULL;
    }
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(*parts[1] ? parts[1] : "0.0.0.0", parts[2],
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        td_fail(err, TD_E_USAGE, "%s", gai_strerror(failure));
    return failure ? NULL : found;
}

static int open_port(const char *address, unsigned *port, struct td_error *err)
{
    struct addrinfo *found = resolve(address, err);
    if (!found)
        return -1;
    struct sockaddr_in6 bound = {0}; /* IPv4 has its port in the same place */
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
              getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0;
    if (!ok)
        td_fail(err, TD_E_USAGE, "%s", g_strerror(errno));
    if (!ok && fd >= 0)
        close(fd);
    freeaddrinfo(found);
    *port = ntohs(bound.sin6_port);
    return ok ? fd : -1;
}

int td_http_listen(const char *address, unsigned *port, struct td_error *err)
{
    int fd = open_port(address, port, err);
    if (fd < 0)
        td_fail_within(err, "cannot listen on \"%s\"", address);
    return fd;
}

static struct reply probe_reply(const char *problem)
{
    return (struct reply){problem ? 503 : 200, "text/plain",
                          g_strconcat(problem ? problem : "ok", "\n", NULL)};
}

static struct reply answer(const struct td_http_handler *handler, const char *method,
                           const char *path)
{
    if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
        return (struct reply){405, "text/plain", g_strdup("")};
    if (g_str_equal(path, "/healthz"))
        return probe_reply(handler->why_unhealthy(handler->context));
    if (g_str_equal(path, "/readyz"))
        return probe_reply(handler->why_unready(handler->context));
    if (!g_str_equal(path, "/metrics"))
        return (struct reply){404, "text/plain", g_strdup("try /healthz, /readyz or /metrics\n")};
    struct td_exposition page = {.text = g_string_new(NULL)};
    handler->expose(handler->context, &page);
    return (struct reply){200, METRICS_CONTENT_TYPE, g_string_free(page.text, false)};
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *data,
                                  G_GNUC_UNUSED size_t *size, G_GNUC_UNUSED void **state)
{
    struct reply reply = answer(context, method, path);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(reply.body), reply.body, MHD_RESPMEM_MUST_COPY);
    g_free(reply.body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

struct td_http *td_http_start(const char *address, struct td_http_handler handler,
                              const struct td_logger *log, struct td_error *err)
{
    g_autofree struct td_http *http = g_new0(struct td_http, 1);
    http->handler = handler;
    unsigned port;
    int fd = td_http_listen(address, &port, err);
    if (fd < 0)
        return NULL;
    http->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, &http->handler,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!http->daemon) {
        td_fail(err, TD_E_SYSTEM, "cannot start the HTTP server");
        return NULL;
    }
    td_log(log, TD_LOG_INFO, "serving /healthz, /readyz and /metrics on port %u", port);
    return g_steal_pointer(&http);
}

void td_http_stop(struct td_http *http)
{
    if (!http)
        return;
    MHD_stop_daemon(http->daemon); /* which closes the socket */
    g_free(http);
}
