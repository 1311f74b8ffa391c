/* The worker's place in its consumer group.
 *
 * One thread only calls td_consumer_poll, so the group never evicts a busy worker. Another takes
 * uploads, and any may commit them. They wait in a bounded queue of their own, so nothing is ever
 * paused: a pause would throw away what was fetched ahead, and survive a rebalance. */
#ifndef TD_KAFKA_CONSUMER_H
#define TD_KAFKA_CONSUMER_H

#include "transport/kafka/client.h"

struct td_consumer;

struct td_consumed {
    rd_kafka_message_t *record;
    /* What to commit once it is finished, and all before it in its partition. */
    rd_kafka_topic_partition_list_t *position;
    unsigned assignment; /* under which it was read; a rebalance begins a new one */
};

void td_consumed_clear(struct td_consumed *upload);

struct td_consumer *td_consumer_open(const struct td_kafka_config *config, struct td_error *err);

/* Waits for pending commits and leaves the group, so that others take over at once. */
void td_consumer_leave(struct td_consumer *consumer);
void td_consumer_close(struct td_consumer *consumer); /* after leaving */

bool td_consumer_join(struct td_consumer *consumer, struct td_error *err);

/* How long the group waits for a silent worker before it gives its partitions to others. */
int64_t td_consumer_session_ms(const struct td_consumer *consumer);

/* Serves the group for one tick. Fails only if the client is broken for good. */
bool td_consumer_poll(struct td_consumer *consumer, struct td_error *err);

/* The next upload, which the caller clears; its record is NULL after one tick without any. It goes
 * back to the start of a topic that was recreated. After a failure, call it again. */
bool td_consumer_next(struct td_consumer *consumer, struct td_consumed *upload,
                      struct td_error *err);

/* True after a rebalance. The partition's next owner reads the upload again, even if that is us. */
bool td_consumer_has_revoked(const struct td_consumer *consumer, const struct td_consumed *upload);

/* Commits the upload's position, unless it was revoked. A commit that is skipped or fails only
 * means that uploads are delivered again. */
void td_consumer_commit(struct td_consumer *consumer, const struct td_consumed *upload);

/* False only if the group has given the partition to another member. Any thread. */
bool td_consumer_may_own(struct td_consumer *consumer, int32_t partition);

#endif
