/* Whether the server can do its work. Each service is watched by a thread with connections of its
 * own, so that no probe waits for a service or a request. Safe on any thread. */
#ifndef TD_SERVER_HEALTH_H
#define TD_SERVER_HEALTH_H

#include "server/http/context.h"
#include "server/http/response.h"
#include "worker/monitor/exposition.h"

/* The context must outlive it. It fails on wrong settings, and not on an outage. */
struct td_health *td_health_start(const struct td_server_context *context, struct td_error *err);
void td_health_stop(struct td_health *health);

/* The main loop has turned; the server has begun to stop. */
void td_health_turn(struct td_health *health);
void td_health_retire(struct td_health *health);

/* NULL if all is well, or else the reason, which is a constant. */
const char *td_health_why_unhealthy(const struct td_health *health);
const char *td_health_why_unready(const struct td_health *health);

/* Set while Kafka fails its probe, which has connections of its own. It ends with `health`. */
const atomic_bool *td_health_kafka_is_away(const struct td_health *health);

void td_health_expose(const struct td_health *health, struct td_exposition *page);

/* For the public port, where they give no reason. */
td_handler td_answer_healthz, td_answer_readyz;

#endif
