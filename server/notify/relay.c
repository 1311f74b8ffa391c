#include "server/notify/relay.h"

#include "server/notify/event.h"
#include "store/version.h"
#include "transport/kafka/events.h"
#include "transport/kafka/topics.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>

enum {
    /* Between looks at an empty outbox, and after a failure, which spares a receiver in trouble. */
    PAUSE_US = G_USEC_PER_SEC / 2,
    TICK_US = PAUSE_US / 20,
    RETIRING_US = 3 * G_USEC_PER_SEC,
    /* How long the event of a killed server waits. A slower attempt can be doubled, but not lost.
     */
    LEASE_S = 2 * TD_WEBHOOK_TIMEOUT_S,
    LONGEST_BACKOFF_S = 15 * 60,
    LONGEST_RETRY_AFTER_S = 60 * 60,
};

struct td_relay {
    const struct td_server_context *context;
    const struct td_webhook *webhook;
    const char *channel;
    GThread *thread;
    atomic_bool is_stopping, has_ended;

    /* The thread's own. */
    PGconn *db;
    char *schema_stamp;
    bool has_warned; /* of this outage of the database */
    int64_t measured_at;
    struct td_kafka_config kafka;
    struct td_producer *producer;

    pthread_mutex_t lock; /* guards the figures */
    struct td_relay_figures figures;
};

static bool open_producer(struct td_relay *relay, struct td_error *err)
{
    struct td_topic_state states[TD_TOPIC_COUNT];
    relay->producer = td_producer_open(&relay->kafka, err);
    return relay->producer && td_topics_ensure(td_producer_client(relay->producer),
                                               TD_TOPIC_BIT(TD_TOPIC_NOTIFICATIONS), states, err);
}

/* A new producer mends both a fatal error and a topic that was deleted. */
static bool send_to_kafka(struct td_relay *relay, const cJSON *event, struct td_error *err)
{
    if ((relay->producer || open_producer(relay, err)) &&
        td_events_notify(relay->producer, event, err))
        return true;
    g_clear_pointer(&relay->producer, td_producer_close);
    return false;
}

static bool send_event(struct td_relay *relay, const struct td_notification *notification,
                       int64_t *retry_after_s, struct td_error *err)
{
    g_autoptr(cJSON) event = td_notification_event(notification, relay->context->public_url);
    if (!relay->webhook)
        return send_to_kafka(relay, event, err);
    g_autofree char *body = cJSON_PrintUnformatted(event);
    struct td_webhook_post post = {notification->event_id, TD_CLOUD_EVENT_TYPE, body,
                                   &relay->is_stopping};
    return td_webhook_send(relay->webhook, &post, retry_after_s, err);
}

/* It doubles from a second. Chance keeps the events of one outage from returning all at once. */
static double backoff_s(int64_t attempts, int64_t retry_after_s)
{
    double doubled = fmin(exp2((double)attempts - 1), LONGEST_BACKOFF_S);
    return fmax(doubled * g_random_double_range(0.75, 1),
                (double)MIN(retry_after_s, LONGEST_RETRY_AFTER_S));
}

static void count(struct td_relay *relay, uint64_t *counter)
{
    pthread_mutex_lock(&relay->lock);
    ++*counter;
    pthread_mutex_unlock(&relay->lock);
}

/* It fails only if the database cannot note how the attempt went. */
static bool attempt(struct td_relay *relay, const struct td_notification *notification,
                    bool *is_delivered, struct td_error *err)
{
    const char *id = notification->event_id;
    struct td_error refusal;
    int64_t retry_after_s = 0;
    *is_delivered = send_event(relay, notification, &retry_after_s, &refusal);
    if (*is_delivered) {
        count(relay, &relay->figures.delivered);
        td_log(&relay->context->log, TD_LOG_INFO, "notification %s went to %s", id, relay->channel);
        return td_note_delivered(relay->db, relay->channel, id, err);
    }
    double delay_s = 0;
    if (refusal.code != TD_E_CANCELLED) {
        count(relay, &relay->figures.failed);
        delay_s = backoff_s(notification->attempts, retry_after_s);
        td_log(&relay->context->log, TD_LOG_WARNING,
               "notification %s, attempt %" PRId64 ": %s; next in %.0f s", id,
               notification->attempts, refusal.message, delay_s);
    }
    return td_note_undelivered(relay->db, relay->channel, id, refusal.message, delay_s, err);
}

static bool relay_one(struct td_relay *relay, bool *is_delivered, struct td_error *err)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GArray) due = td_claim_notification(relay->db, relay->channel, LEASE_S, texts, err);
    return due && (due->len == 0 || attempt(relay, (const void *)due->data, is_delivered, err));
}

/* `outbox` is NULL if it is unknown. */
static void show_outbox(struct td_relay *relay, const struct td_outbox *outbox)
{
    pthread_mutex_lock(&relay->lock);
    relay->figures.knows_outbox = outbox != NULL;
    if (outbox)
        relay->figures.outbox = *outbox;
    pthread_mutex_unlock(&relay->lock);
}

/* Not for each event of a backlog, which it counts whole. */
static bool measure(struct td_relay *relay, struct td_error *err)
{
    if (g_get_monotonic_time() - relay->measured_at < PAUSE_US)
        return true;
    struct td_outbox outbox;
    if (!td_measure_outbox(relay->db, relay->channel, &outbox, err))
        return false;
    show_outbox(relay, &outbox);
    relay->measured_at = g_get_monotonic_time();
    return true;
}

static bool use_database(struct td_relay *relay, struct td_error *err)
{
    if (relay->db)
        return td_recheck_schema(relay->db, &relay->schema_stamp, err);
    g_autofree char *url = td_db_impatient_url(relay->context->database_url, err);
    relay->db = url ? td_db_open(url, err) : NULL;
    return relay->db && td_open_channel(relay->db, relay->channel, err);
}

static void close_database(struct td_relay *relay)
{
    g_autoptr(PGconn) closing = g_steal_pointer(&relay->db);
    g_clear_pointer(&relay->schema_stamp, g_free);
}

/* True if it delivered an event. */
static bool take_turn(struct td_relay *relay)
{
    struct td_error err;
    bool is_delivered = false;
    if (use_database(relay, &err) && measure(relay, &err) &&
        relay_one(relay, &is_delivered, &err)) {
        relay->has_warned = false;
        return is_delivered;
    }
    if (!relay->has_warned)
        td_log(&relay->context->log, TD_LOG_WARNING, "notifications to %s wait: %s", relay->channel,
               err.message);
    relay->has_warned = true;
    show_outbox(relay, NULL);
    close_database(relay);
    return false;
}

static void rest(const struct td_relay *relay)
{
    for (int slept = 0; slept < PAUSE_US && !relay->is_stopping; slept += TICK_US)
        g_usleep(TICK_US);
}

static void *run(void *context)
{
    struct td_relay *relay = context;
    while (!relay->is_stopping)
        if (!take_turn(relay))
            rest(relay);
    td_producer_close(relay->producer);
    close_database(relay);
    relay->has_ended = true;
    return NULL;
}

struct td_relay *td_relay_start(const struct td_server_context *context,
                                const struct td_webhook *webhook)
{
    struct td_relay *relay = g_new0(struct td_relay, 1);
    relay->context = context;
    relay->webhook = webhook;
    relay->channel = relay->figures.channel = webhook ? "webhook" : "kafka";
    relay->kafka = *context->kafka;
    relay->kafka.cancel = &relay->is_stopping;
    pthread_mutex_init(&relay->lock, NULL);
    relay->thread = g_thread_new("notify", run, relay);
    return relay;
}

bool td_relay_retire(struct td_relay *relay)
{
    relay->is_stopping = true;
    for (int waited = 0; waited < RETIRING_US && !relay->has_ended; waited += TICK_US)
        g_usleep(TICK_US);
    return relay->has_ended;
}

void td_relay_stop(struct td_relay *relay)
{
    relay->is_stopping = true;
    g_thread_join(relay->thread);
    pthread_mutex_destroy(&relay->lock);
    g_free(relay);
}

struct td_relay_figures td_relay_figures(struct td_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    struct td_relay_figures figures = relay->figures;
    pthread_mutex_unlock(&relay->lock);
    return figures;
}
