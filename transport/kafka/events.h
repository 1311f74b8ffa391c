/* What others are told: an upload's completion event and, if it was rejected, its dead letter, and
 * notifications. docs/messages.md and docs/notifications.md give their form. */
#ifndef TD_KAFKA_EVENTS_H
#define TD_KAFKA_EVENTS_H

#include "store/outcome.h"
#include "transport/kafka/message.h"
#include "transport/kafka/producer.h"

#define TD_CLOUD_EVENT_TYPE "application/cloudevents+json"

struct td_cloud_event {
    const char *id, *source, *type;
    const char *subject, *time; /* may be NULL */
    cJSON *data;
};

/* The result takes over `data`, and the caller deletes it. */
cJSON *td_cloud_event_json(const struct td_cloud_event *event);

/* True once Kafka has acknowledged all of it. A repeat has the same id and key. */
bool td_events_publish(struct td_producer *producer, const struct td_message *message,
                       const struct td_outcome *outcome, struct td_error *err);

/* The same for a CloudEvent on the topic of notifications. */
bool td_events_notify(struct td_producer *producer, const cJSON *event, struct td_error *err);

/* The outcome's JSON from a completion event, which the caller deletes, or NULL if it is none. */
cJSON *td_event_data(const rd_kafka_message_t *event);

#endif
