/* Sends records, and knows whether the broker acknowledged each one.
 *
 * One thread at a time. */
#ifndef TD_KAFKA_PRODUCER_H
#define TD_KAFKA_PRODUCER_H

#include "base/bytes.h"
#include "transport/kafka/client.h"

struct td_producer;

struct td_outgoing {
    enum td_topic topic;
    int32_t partition; /* RD_KAFKA_PARTITION_UA: chosen from the key */
    const char *key;
    struct td_bytes value;
    const rd_kafka_headers_t *headers; /* or NULL */
};

/* Where the records between two flushes landed, if they all went to one partition. */
struct td_delivery {
    int32_t partition;
    /* Of each record, in the order of acknowledgement; negative where Kafka did not say. They last
     * until the producer's next use. */
    const int64_t *offsets;
};

struct td_producer *td_producer_open(const struct td_kafka_config *config, struct td_error *err);
void td_producer_close(struct td_producer *producer);

struct td_client *td_producer_client(struct td_producer *producer);

/* Copies and queues a record, waiting while too many are unacknowledged. A failure may be that of
 * an earlier record; it drops all that are still queued. */
bool td_producer_send(struct td_producer *producer, const struct td_outgoing *record,
                      struct td_error *err);

/* True once every record sent has been acknowledged. `delivery` may be NULL. */
bool td_producer_flush(struct td_producer *producer, struct td_delivery *delivery,
                       struct td_error *err);

#endif
