/* The worker's place in its consumer group.
 *
 * Two threads share it. One only calls td_consumer_poll, so the group never evicts a busy worker.
 * The other takes and commits uploads. These wait in a bounded queue of their own, so nothing is
 * ever paused: a pause would throw away what was fetched ahead, and survive a rebalance. */
#ifndef TD_KAFKA_CONSUMER_H
#define TD_KAFKA_CONSUMER_H

#include "transport/kafka/client.h"

struct td_consumer;

/* `idle_client` is another client of the taking thread's, which is not reading between uploads. */
struct td_consumer *td_consumer_open(const struct td_kafka_config *config,
                                     struct td_client *idle_client, struct td_error *err);

/* Waits for pending commits and leaves the group, so that others take over at once. */
void td_consumer_close(struct td_consumer *consumer);

bool td_consumer_join(struct td_consumer *consumer, struct td_error *err);

/* How long the group waits for a silent worker before it gives its partitions to others. */
int64_t td_consumer_session_ms(const struct td_consumer *consumer);

/* Serves the group for one tick. Fails only if the client is broken for good. */
bool td_consumer_poll(struct td_consumer *consumer, struct td_error *err);

/* The next upload, which the caller frees, or NULL after one tick without any. It goes back to
 * the start of a topic that was recreated. */
rd_kafka_message_t *td_consumer_next(struct td_consumer *consumer);

/* Marks the upload as done, if its partition is still ours. A commit that is skipped or fails
 * only means that the upload is delivered again. */
void td_consumer_commit(struct td_consumer *consumer, const rd_kafka_message_t *upload);

#endif
