/* For the files of this folder: one request from its first line to its last byte, and what all
 * requests share. An exchange stays on its connection's thread. */
#ifndef TD_SERVER_EXCHANGE_H
#define TD_SERVER_EXCHANGE_H

#include "base/hasher.h"
#include "server/http/clients.h"
#include "server/http/config.h"
#include "server/http/context.h"
#include "server/http/pool.h"
#include "server/http/rate.h"
#include "server/http/traffic.h"

#include <microhttpd.h>

struct td_http_shared {
    const struct td_http_config *config;
    struct td_server_context *context;
    char *prefix;        /* the public URL's path, without a slash at its end */
    char *public_origin; /* or NULL */
    bool is_local;       /* it listens on a loopback address */
    struct td_pool *pool;
    struct td_clients *clients;
    struct td_rate *requests, *failed_logins;
    struct td_traffic *traffic;
    atomic_uint_least64_t spooled, answering; /* bytes of bodies, and of large answers */
    atomic_uint_least64_t bodies_in_memory;
    atomic_uint in_flight;
    atomic_bool stopping;
};

struct td_exchange {
    struct td_request request; /* first, so that td_exchange_of can cast */
    struct td_http_shared *shared;
    struct MHD_Connection *connection;
    struct td_http_client *client;
    GStringChunk *texts; /* all text that the exchange points to */
    int64_t start;       /* monotonic */
    int64_t checked_at;  /* for td_pool_take */

    const char *target; /* as it was sent */
    const char *method; /* NULL until the headers are complete */
    const char *path;   /* still encoded, without prefix and query */
    GArray *parameters;
    const struct td_route *route; /* or NULL */
    struct td_token token;        /* zeroed without one */

    GByteArray *small_body; /* in place of a spool file; or NULL */
    td_hasher *hasher;      /* of the body as it comes; or NULL */

    uint64_t claimed;      /* of --spool-room */
    uint64_t answer_size;  /* its part of `answering` */
    struct td_error error; /* why it is refused; TD_OK if it is not */
    unsigned retry_after;  /* seconds, where a limit knows better than the default */
    unsigned status;       /* 0 until it is answered */
    bool left_body_unread;
};

static inline struct td_exchange *td_exchange_of(const struct td_request *request)
{
    return (struct td_exchange *)request;
}

/* Gives the exchange a text that the caller would have to free. NULL stays NULL. */
const char *td_exchange_keep(struct td_exchange *exchange, char *text);

/* Whether its method changes nothing. */
bool td_exchange_only_reads(const struct td_exchange *exchange);

#endif
