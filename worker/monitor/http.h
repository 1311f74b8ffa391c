/* A small read-only HTTP server, on a thread of its own. */
#ifndef TD_MONITOR_HTTP_H
#define TD_MONITOR_HTTP_H

#include "base/error.h"

struct td_http_reply {
    unsigned status;
    const char *content_type;
    char *body; /* the server frees it with g_free */
};

/* 200 and "ok" if `problem` is NULL, or else 503 and the problem. */
struct td_http_reply td_http_probe_reply(const char *problem);

struct td_http_reply td_http_unknown_reply(void);

/* Answers a GET or HEAD. It must not block, since one thread serves all connections. */
struct td_http_handler {
    struct td_http_reply (*answer)(void *context, const char *path);
    void *context;
};

struct td_http;

/* A listening socket, or -1. Ours rather than the library's, which would not say why it cannot have
 * the port. `address` is HOST:PORT or [IPV6]:PORT, and port 0 picks a free one. */
int td_http_listen(const char *address, unsigned *port, struct td_error *err);

struct td_http *td_http_start(const char *address, struct td_http_handler handler,
                              struct td_error *err);
void td_http_stop(struct td_http *http);

unsigned td_http_port(const struct td_http *http);

#endif
