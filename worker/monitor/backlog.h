/* Measures what waits in the upload topic, by asking the brokers rather than the worker's own
 * consumer. So it sees every partition: also those that wait behind a long job, and those that no
 * worker has.
 *
 * One thread at a time. */
#ifndef TD_MONITOR_BACKLOG_H
#define TD_MONITOR_BACKLOG_H

#include "transport/kafka/config.h"

/* One partition's uploads that the group has not marked as done. */
struct td_waiting {
    int64_t count;
    int64_t first_offset;
    int64_t first_at; /* µs since 1970; 0 if none waits */
};

struct td_backlog;

struct td_backlog *td_backlog_open(const struct td_kafka_config *config, struct td_error *err);
void td_backlog_close(struct td_backlog *backlog);

/* A struct td_waiting per partition, or NULL. The caller unrefs the array. */
GArray *td_backlog_measure(struct td_backlog *backlog, struct td_error *err);

#endif
