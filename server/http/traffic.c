#include "server/http/traffic.h"

#include <pthread.h>

enum {
    STATUS_COUNT = 600,
};

struct route_traffic {
    char *labels;
    uint64_t by_status[STATUS_COUNT];
    struct td_histogram durations;
};

struct td_traffic {
    pthread_mutex_t mutex;
    const struct td_route *routes;
    struct route_traffic *by_route; /* the last is for requests without one */
    size_t count;
    uint64_t by_code[TD_CODE_COUNT], received;
};

struct td_traffic *td_traffic_new(const struct td_route *routes)
{
    size_t count = 1;
    while (routes[count - 1].method)
        count++;
    struct td_traffic *traffic = g_new(struct td_traffic, 1);
    *traffic = (struct td_traffic){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .routes = routes,
                                   .by_route = g_new0(struct route_traffic, count),
                                   .count = count};
    for (size_t i = 0; i < count; i++)
        traffic->by_route[i].labels =
            g_strdup_printf("route=\"%s\",method=\"%s\"", routes[i].path ? routes[i].path : "none",
                            routes[i].method ? routes[i].method : "any");
    return traffic;
}

void td_traffic_free(struct td_traffic *traffic)
{
    for (size_t i = 0; i < traffic->count; i++)
        g_free(traffic->by_route[i].labels);
    g_free(traffic->by_route);
    g_free(traffic);
}

void td_traffic_count(struct td_traffic *traffic, const struct td_answered *answered)
{
    size_t index =
        answered->route ? (size_t)(answered->route - traffic->routes) : traffic->count - 1;
    pthread_mutex_lock(&traffic->mutex);
    traffic->by_route[index].by_status[MIN(answered->status, STATUS_COUNT - 1)]++;
    td_histogram_add(&traffic->by_route[index].durations, answered->us);
    traffic->by_code[answered->code]++;
    traffic->received += answered->received;
    pthread_mutex_unlock(&traffic->mutex);
}

static void expose_routes(const struct td_traffic *traffic, struct td_exposition *page)
{
    const struct route_traffic *end = traffic->by_route + traffic->count;
    td_expose_metric(page, "tracedock_server_requests_total", "counter",
                     "Requests that have ended; status 0 had no answer.");
    for (const struct route_traffic *route = traffic->by_route; route < end; route++)
        for (unsigned status = 0; status < STATUS_COUNT; status++)
            if (route->by_status[status])
                td_expose_sample(page, (double)route->by_status[status], "{%s,status=\"%u\"}",
                                 route->labels, status);
    td_expose_metric(page, "tracedock_server_request_seconds", "histogram",
                     "From a request's first line to its answer's last byte.");
    for (const struct route_traffic *route = traffic->by_route; route < end; route++)
        td_expose_histogram(page, &route->durations, route->labels);
}

void td_traffic_expose(struct td_traffic *traffic, struct td_exposition *page)
{
    pthread_mutex_lock(&traffic->mutex);
    expose_routes(traffic, page);
    /* Each code is there from the start, or increase() would miss its first count. */
    td_expose_metric(page, "tracedock_server_errors_total", "counter",
                     "Requests that were refused or failed.");
    for (int code = TD_OK + 1; code < TD_CODE_COUNT; code++)
        td_expose_sample(page, (double)traffic->by_code[code], "{code=\"%s\"}",
                         td_error_name(code));
    td_expose_single(page, "tracedock_server_received_bytes_total", "counter",
                     "Size of the bodies of requests that have ended.", (double)traffic->received);
    pthread_mutex_unlock(&traffic->mutex);
}
