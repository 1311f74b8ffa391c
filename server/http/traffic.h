/* Counts what the server has answered. Safe on any thread. */
#ifndef TD_SERVER_TRAFFIC_H
#define TD_SERVER_TRAFFIC_H

#include "server/http/route.h"
#include "worker/monitor/exposition.h"

struct td_traffic;

struct td_answered {
    const struct td_route *route; /* NULL if it had none */
    unsigned status;              /* 0 if the client left first */
    enum td_code code;
    uint64_t received; /* bytes */
    int64_t us;
};

struct td_traffic *td_traffic_new(const struct td_route *routes);
void td_traffic_free(struct td_traffic *traffic);

void td_traffic_count(struct td_traffic *traffic, const struct td_answered *answered);
void td_traffic_expose(struct td_traffic *traffic, struct td_exposition *page);

#endif
