/* The server's connections to Kafka for uploads: one uploader a lane, made on first use. While
 * Kafka or S3 is away, one upload at a time finds that out, and the others are refused at once.
 * Safe on any thread. */
#ifndef TD_SERVER_SENDERS_H
#define TD_SERVER_SENDERS_H

#include "server/http/request.h"
#include "transport/kafka/uploader.h"

struct td_senders;

/* Both must outlive them. `kafka_is_away` tells brokers that hang from a link that is slow. */
struct td_senders *td_senders_new(const struct td_kafka_config *kafka,
                                  const atomic_bool *kafka_is_away);
void td_senders_free(struct td_senders *senders);

/* Fails if an upload would be refused now. */
bool td_senders_check(struct td_senders *senders, struct td_error *err);

/* td_uploader_send, once a lane is free. Gives the receipt as JSON, which the caller deletes. */
cJSON *td_senders_send(struct td_senders *senders, const struct td_request *request,
                       const struct td_upload_request *upload, struct td_error *err);

#endif
