/* The service behind `tracedock serve`. */
#ifndef TD_SERVER_H
#define TD_SERVER_H

#include "server/http/config.h"
#include "server/http/context.h"

struct td_server_config {
    struct td_server_context context; /* the settings; the server adds what it starts */
    struct td_http_config http;       /* likewise, without the routes */
    const char *monitor_listen;       /* or NULL */
    int64_t stop_grace_ms;
};

/* Serves until SIGTERM or SIGINT, which it blocks. Call it before any other thread exists. */
bool td_server_run(const struct td_server_config *config, struct td_error *err);

#endif
