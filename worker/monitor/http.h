/* The port that serves /healthz, /readyz and /metrics, on a thread of its own. */
#ifndef TD_MONITOR_HTTP_H
#define TD_MONITOR_HTTP_H

#include "base/error.h"
#include "base/log.h"
#include "worker/monitor/exposition.h"

/* None may block, since one thread serves all connections. */
struct td_http_handler {
    /* NULL if all is well, or else the reason, which is a constant. */
    const char *(*why_unhealthy)(void *context);
    const char *(*why_unready)(void *context);
    void (*expose)(void *context, struct td_exposition *page);
    void *context;
};

struct td_http;

/* A listening socket, or -1. Ours rather than the library's, which would not say why it cannot have
 * the port. `address` is HOST:PORT or [IPV6]:PORT, and port 0 picks a free one. */
int td_http_listen(const char *address, unsigned *port, struct td_error *err);

/* It logs the port. */
struct td_http *td_http_start(const char *address, struct td_http_handler handler,
                              const struct td_logger *log, struct td_error *err);
void td_http_stop(struct td_http *http);

#endif
