/* The service behind `tracedock serve`. */
#ifndef TD_SERVER_H
#define TD_SERVER_H

#include "server/http/config.h"
#include "server/http/context.h"

struct td_server_config {
    struct td_server_context context; /* the settings; the server adds what it starts */
    struct td_http_config http;       /* likewise, without the routes */
    const char *monitor_listen;       /* or NULL */
    const char *webhook_url;          /* or NULL */
    const char *webhook_secret_file;
    int64_t stop_grace_ms;
    unsigned jobs;
    int64_t job_timeout_ms;
};

/* Serves until SIGTERM or SIGINT, which it blocks. Call it before any other thread exists. */
bool td_server_run(const struct td_server_config *config, struct td_error *err);

/* In place of that, where td_process_is_child. It needs no Kafka. */
void td_server_do_job(struct td_server_config *config);

#endif
