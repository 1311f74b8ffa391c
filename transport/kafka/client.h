/* What our producer, reader and group consumer share: a librdkafka handle, the topics' names,
 * and errors that say why a broker did not answer.
 *
 * A client is embedded in its owner and must not move while it is open. */
#ifndef TD_KAFKA_CLIENT_H
#define TD_KAFKA_CLIENT_H

#include "transport/kafka/config.h"

#include <glib.h>

enum td_topic {
    TD_TOPIC_UPLOADS,
    TD_TOPIC_CHUNKS,
    TD_TOPIC_COMPLETED,
    TD_TOPIC_DEAD,
    TD_TOPIC_NOTIFICATIONS,
    TD_TOPIC_COUNT,
};

enum {
    TD_KAFKA_TICK_MS = 100, /* the longest wait between two looks at the cancel flag */
};

struct td_client {
    rd_kafka_t *handle;
    const struct td_kafka_config *config;
    char *topic_names[TD_TOPIC_COUNT];
    rd_kafka_topic_t *topics[TD_TOPIC_COUNT]; /* use td_client_topic */
    int broker_count;                         /* the most that td_client_partitions has seen */

    GMutex lock; /* librdkafka's threads write last_failure */
    char last_failure[256];
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_message_t, rd_kafka_message_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_headers_t, rd_kafka_headers_destroy)

/* Callbacks get the client as their opaque pointer. Close the client even if this fails. */
bool td_client_open(struct td_client *client, const struct td_kafka_config *config,
                    const struct td_kafka_role *role, struct td_error *err);
void td_client_close(struct td_client *client);

rd_kafka_topic_t *td_client_topic(struct td_client *client, enum td_topic topic);

/* Asks a broker for a topic's number of partitions. TD_E_TOPIC_MISSING if there is no topic. */
bool td_client_partitions(struct td_client *client, enum td_topic topic, int *count,
                          struct td_error *err);

/* Turns each partition's time, or RD_KAFKA_OFFSET_BEGINNING or _END, into an offset. Gives the
 * first error of the request or of any partition. */
rd_kafka_resp_err_t td_client_list_offsets(struct td_client *client, enum td_topic topic,
                                           rd_kafka_topic_partition_list_t *partitions);

/* Fails with the reason why `action` ("send to") did not work on the topic. */
bool td_client_fail(struct td_client *client, rd_kafka_resp_err_t code, const char *action,
                    enum td_topic topic, struct td_error *err);

/* Fails once the client is cancelled, or broken beyond retries. */
bool td_client_usable(const struct td_client *client, struct td_error *err);

/* The monotonic time by which a broker must have answered a request made now. */
int64_t td_client_deadline(const struct td_client *client);

/* The same for a request that only a partition's leader can answer. On a cluster it leaves time to
 * elect another. */
int64_t td_client_leader_deadline(const struct td_client *client);

#endif
