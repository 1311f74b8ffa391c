/* Creates the topics that are missing, with the settings that our use of them needs. */
#ifndef TD_KAFKA_TOPICS_H
#define TD_KAFKA_TOPICS_H

#include "transport/kafka/client.h"

#define TD_TOPIC_BIT(topic) (1U << (topic))
/* All that an upload passes through. A cluster's ACLs may let a worker look at no other. */
#define TD_UPLOAD_TOPICS (TD_TOPIC_BIT(TD_TOPIC_DEAD + 1) - 1)

struct td_topic_state {
    int partitions;
    bool created; /* by this call */
    /* From td_topics_review; 0 where Kafka does not tell. */
    int replicas; /* of the partition with the fewest */
    int min_in_sync;
};

/* Makes sure that the topics whose bits are in `wanted` exist, and fills their states. Where the
 * cluster refuses, the error says what an administrator has to create. Existing topics are left
 * as they are, and several processes may do this at once. */
bool td_topics_ensure(struct td_client *client, unsigned wanted,
                      struct td_topic_state states[TD_TOPIC_COUNT], struct td_error *err);

/* Adds to the states that td_topics_ensure has filled how they are replicated, and logs a warning
 * for each topic that is less safe than one that we would create. */
void td_topics_review(struct td_client *client, struct td_topic_state states[TD_TOPIC_COUNT]);

#endif
