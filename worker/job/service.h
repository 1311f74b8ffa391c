/* The worker: takes uploads from Kafka, several at a time, until SIGTERM or SIGINT.
 *
 * The calling thread serves the consumer group and the signals, a second one reads uploads into the
 * queue, and each slot has one that runs its jobs.
 * Call it before any other thread exists, since it blocks those signals for the whole process. */
#ifndef TD_SERVICE_H
#define TD_SERVICE_H

#include "codec/decode.h"
#include "transport/archive.h"
#include "transport/kafka/config.h"

struct td_service_config {
    struct td_kafka_config kafka;
    const char *database_url;
    struct td_archive *archive; /* or NULL */
    struct td_decode_options decode;
    const char *listen;     /* where to serve probes and metrics, or NULL */
    const char *public_url; /* for the links of completion events, or NULL */
    unsigned jobs;
    int64_t job_timeout_ms;
    int64_t stall_timeout_ms;
    int64_t stop_grace_ms; /* how long a job may go on after the signal */
};

/* True after an orderly stop. */
bool td_service_run(const struct td_service_config *config, struct td_error *err);

#endif
