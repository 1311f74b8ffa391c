/* Serves /healthz, /readyz and /metrics. Each service is watched by a thread with connections of
 * its own, so that no answer waits for a service or a job. */
#ifndef TD_MONITOR_H
#define TD_MONITOR_H

#include "transport/kafka/consumer.h"
#include "worker/monitor/stats.h"

struct td_monitor;

/* The arguments must outlive the monitor. Its threads inherit the caller's blocked signals. */
struct td_monitor *td_monitor_start(const char *address, const struct td_kafka_config *kafka,
                                    const char *database_url, struct td_consumer *consumer,
                                    struct td_stats *stats, struct td_error *err);
void td_monitor_stop(struct td_monitor *monitor);

#endif
