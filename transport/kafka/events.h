/* What a worker tells others about an upload: its completion event and, if it was rejected, its
 * dead letter. docs/messages.md gives their form. */
#ifndef TD_KAFKA_EVENTS_H
#define TD_KAFKA_EVENTS_H

#include "store/outcome.h"
#include "transport/kafka/message.h"
#include "transport/kafka/producer.h"

/* True once Kafka has acknowledged all of it. A repeat has the same id and key. */
bool td_events_publish(struct td_producer *producer, const struct td_message *message,
                       const struct td_outcome *outcome, struct td_error *err);

/* The outcome's JSON from a completion event, which the caller deletes, or NULL if it is none. */
cJSON *td_event_data(const rd_kafka_message_t *event);

#endif
