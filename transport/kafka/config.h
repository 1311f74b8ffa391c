/* How to reach Kafka, and the librdkafka properties that follow from it.
 *
 * A configuration borrows its strings and must outlive every client made from it. */
#ifndef TD_KAFKA_CONFIG_H
#define TD_KAFKA_CONFIG_H

#include "base/error.h"
#include "base/log.h"
#include "transport/s3/config.h"

#include <glib.h>
#include <librdkafka/rdkafka.h>
#include <stdatomic.h>

struct td_kafka_config {
    const char *brokers; /* NULL if the properties name them */
    const char *topic_prefix;
    const char *group;
    const char *const *properties;      /* "key=value", NULL-ended; the last of a key counts */
    int timeout_ms;                     /* how long a broker may take to answer */
    int partitions;                     /* of the upload and chunk topics, when we create them */
    int replication_factor;             /* likewise; 0 is as many as three */
    struct td_s3_config s3;             /* where blobs may be kept in place of the chunk topic */
    struct td_chunk_cache *chunk_cache; /* or NULL; shared by all who read chunks */
    struct td_logger log;
    bool log_failures;             /* also log what librdkafka retries by itself */
    const atomic_bool *cancel;     /* or NULL; once set, waits end with TD_E_CANCELLED */
    const atomic_bool *seems_away; /* or NULL; set while another client gets no answer */
};

/* What one kind of client needs. Both lists are "key=value", NULL-ended. */
struct td_kafka_role {
    rd_kafka_type_t type;
    bool joins_group;
    const char *const *defaults; /* the user's properties override these */
    const char *const *required; /* these override the user's, or uploads could be lost */
    void (*set_callbacks)(rd_kafka_conf_t *conf); /* or NULL */
};

/* Adds each property of a file to `pairs`, as a "key=value" to be freed with g_free. */
bool td_kafka_read_properties(const char *path, GPtrArray *pairs, struct td_error *err);

/* Whether --brokers or a property does. */
bool td_kafka_names_brokers(const struct td_kafka_config *config);

/* The caller owns the result. NULL, with a usage error, if a property is wrong. */
rd_kafka_conf_t *td_kafka_conf_new(const struct td_kafka_config *config,
                                   const struct td_kafka_role *role, struct td_error *err);

#endif
