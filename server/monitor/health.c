#include "server/monitor/health.h"

#include "store/ping.h"
#include "transport/kafka/producer.h"
#include "transport/kafka/topics.h"
#include "worker/monitor/stats.h"
#include "worker/monitor/watcher.h"

enum {
    UNTRIED = -1,
};

struct td_health {
    int64_t started_at;             /* µs since 1970 */
    atomic_int_least64_t last_turn; /* monotonic */
    atomic_bool stopping;
    atomic_int outages[TD_DEPENDENCY_COUNT]; /* an enum td_code, or UNTRIED */
    atomic_bool kafka_is_away;
    struct td_watcher watchers[TD_DEPENDENCY_COUNT];

    struct td_pinger *pinger;
    struct td_store *store;
    struct td_kafka_config kafka;
    struct td_producer *producer; /* NULL without brokers; it sends nothing */
};

static bool record(struct td_health *health, enum td_dependency dependency, bool up,
                   const struct td_error *err)
{
    health->outages[dependency] = up ? TD_OK : (int)err->code;
    return up;
}

/* Every request begins so, which takes the right schema and the right role. */
static bool can_find_tokens(struct td_store *store, struct td_error *err)
{
    if (!td_store_check(store, err))
        return false;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1);
    g_autoptr(GArray) none = td_token_find(td_store_db(store), "", texts, err);
    return none != NULL;
}

/* The ping comes first, since it alone gives a frozen server up. */
static bool probe_database(void *context, struct td_error *err)
{
    struct td_health *health = context;
    bool up =
        td_ping(health->pinger, &health->stopping, err) && can_find_tokens(health->store, err);
    return record(health, TD_NEEDS_DATABASE, up, err);
}

static bool probe_kafka(void *context, struct td_error *err)
{
    struct td_health *health = context;
    struct td_client *client = td_producer_client(health->producer);
    rd_kafka_poll(client->handle, 0); /* or reports of lost connections pile up */
    /* It creates the topic as an upload would, so that a new cluster is not taken for an outage. */
    struct td_topic_state topics[TD_TOPIC_COUNT];
    bool up = td_topics_ensure(client, TD_TOPIC_BIT(TD_TOPIC_UPLOADS), topics, err);
    health->kafka_is_away = !up && err->code == TD_E_KAFKA_UNAVAILABLE;
    return record(health, TD_NEEDS_KAFKA, up, err);
}

static bool watch(struct td_health *health, enum td_dependency dependency, const char *service,
                  bool (*probe)(void *context, struct td_error *err), struct td_error *err)
{
    health->outages[dependency] = UNTRIED;
    health->watchers[dependency] = (struct td_watcher){.service = service,
                                                       .probe = probe,
                                                       .context = health,
                                                       .log = &health->kafka.log,
                                                       .stopping = &health->stopping};
    return td_watcher_start(&health->watchers[dependency], err);
}

static bool watch_kafka(struct td_health *health, struct td_error *err)
{
    if (!td_kafka_names_brokers(&health->kafka)) {
        td_log(&health->kafka.log, TD_LOG_WARNING, "there are no --brokers, so uploads will fail");
        return true;
    }
    health->kafka.cancel = &health->stopping;
    health->producer = td_producer_open(&health->kafka, err);
    return health->producer && watch(health, TD_NEEDS_KAFKA, "Kafka", probe_kafka, err);
}

struct td_health *td_health_start(const struct td_server_context *context, struct td_error *err)
{
    struct td_health *health = g_new(struct td_health, 1);
    *health = (struct td_health){.started_at = g_get_real_time(),
                                 .last_turn = g_get_monotonic_time(),
                                 .pinger = td_pinger_new(context->database_url),
                                 .store = td_store_new(context->database_url),
                                 .kafka = *context->kafka};
    if (watch_kafka(health, err) &&
        watch(health, TD_NEEDS_DATABASE, "PostgreSQL", probe_database, err))
        return health;
    td_health_stop(health);
    return NULL;
}

void td_health_stop(struct td_health *health)
{
    if (!health)
        return;
    td_health_retire(health);
    for (int i = 0; i < TD_DEPENDENCY_COUNT; i++)
        td_watcher_join(&health->watchers[i]);
    td_producer_close(health->producer);
    td_store_free(health->store);
    td_pinger_free(health->pinger);
    g_free(health);
}

void td_health_turn(struct td_health *health)
{
    health->last_turn = g_get_monotonic_time();
}

void td_health_retire(struct td_health *health)
{
    health->stopping = true;
}

const char *td_health_why_unhealthy(const struct td_health *health)
{
    int64_t silence = g_get_monotonic_time() - health->last_turn;
    return silence > TD_STALL_SECONDS * G_TIME_SPAN_SECOND ? "stalled" : NULL;
}

const char *td_health_why_unready(const struct td_health *health)
{
    if (health->stopping)
        return "stopping";
    /* Only uploads need Kafka. A load balancer that took every server out for it would hide the
     * pages and the gates too. */
    int outage = health->outages[TD_NEEDS_DATABASE];
    if (outage == UNTRIED)
        return "starting";
    return outage == TD_OK ? NULL : td_error_name(outage);
}

const atomic_bool *td_health_kafka_is_away(const struct td_health *health)
{
    return &health->kafka_is_away;
}

void td_health_expose(const struct td_health *health, struct td_exposition *page)
{
    td_expose_metric(page, "tracedock_server_build_info", "gauge", "The program's version.");
    td_expose_sample(page, 1, "{version=\"%s\"}", TD_VERSION);
    td_expose_single(page, "tracedock_server_start_time_seconds", "gauge",
                     "When the server started, since 1970.",
                     (double)health->started_at / G_USEC_PER_SEC);
    td_expose_single(page, "tracedock_server_ready", "gauge", "Whether /readyz passes.",
                     !td_health_why_unready(health));
    td_expose_metric(page, "tracedock_server_dependency_up", "gauge",
                     "Whether a service was usable when last tried.");
    td_expose_sample(page, health->outages[TD_NEEDS_DATABASE] == TD_OK,
                     "{dependency=\"database\"}");
    if (health->producer)
        td_expose_sample(page, health->outages[TD_NEEDS_KAFKA] == TD_OK, "{dependency=\"kafka\"}");
}

static struct td_response *answer(bool is_well)
{
    return td_response_text(is_well ? 200 : 503, "text/plain",
                            g_strdup(is_well ? "ok\n" : "unavailable\n"));
}

struct td_response *td_answer_healthz(struct td_request *request,
                                      G_GNUC_UNUSED struct td_error *err)
{
    return answer(!td_health_why_unhealthy(request->context->health));
}

struct td_response *td_answer_readyz(struct td_request *request, G_GNUC_UNUSED struct td_error *err)
{
    return answer(!td_health_why_unready(request->context->health));
}
