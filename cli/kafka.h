/* The Kafka and S3 settings, as the commands that use Kafka pass them on. */
#ifndef TD_CLI_KAFKA_H
#define TD_CLI_KAFKA_H

#include "cli/settings.h"
#include "transport/kafka/config.h"

/* Reads the files of properties and secrets. Whatever the result, the caller clears the
 * configuration. */
bool td_settings_kafka(const struct td_settings *settings, struct td_kafka_config *config,
                       struct td_error *err);
void td_settings_kafka_clear(struct td_kafka_config *config);

#endif
