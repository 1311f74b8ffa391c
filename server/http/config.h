/* What the HTTP layer is started with. docs/server.md explains the limits. */
#ifndef TD_SERVER_HTTP_CONFIG_H
#define TD_SERVER_HTTP_CONFIG_H

#include "server/http/route.h"

struct td_http_limits {
    uint64_t max_connections, database_connections;
    uint64_t client_timeout_ms;
    uint64_t min_transfer_rate;               /* bytes a second */
    uint64_t max_requests, max_failed_logins; /* a minute */
    uint64_t spool_room;                      /* bytes */
};

struct td_http_config {
    const char *listen;
    const char *tls_cert_file, *tls_key_file; /* or NULL */
    struct td_http_limits limits;
    const struct td_route *routes; /* ended by a NULL method */
    td_error_page *error_page;
};

#endif
