/* What all handlers share. It does not change while the server runs, and its members are safe on
 * any thread. */
#ifndef TD_SERVER_CONTEXT_H
#define TD_SERVER_CONTEXT_H

#include "base/log.h"
#include "codec/decode.h"
#include "transport/archive.h"
#include "transport/kafka/config.h"

struct td_server_context {
    struct td_logger log;
    const char *database_url;
    const struct td_kafka_config *kafka;
    struct td_archive *archive; /* or NULL */
    struct td_decode_options decode;
    struct td_jobs *jobs;
    const char *public_url;           /* or NULL */
    const char *const *open_projects; /* which anyone may read; ended by NULL */
    const char *perfetto_url;

    /* Made by td_server_run, for the routes of server/api/uploads.h. */
    struct td_senders *senders;
    struct td_waiters *waiters;
    struct td_lanes *downloads;
    struct td_health *health;
};

#endif
