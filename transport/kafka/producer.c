#include "transport/kafka/producer.h"

enum {
    /* Enough to keep a link busy, and few enough to cross a slow one before they time out. */
    MAX_UNACKNOWLEDGED = 8,
};

struct td_producer {
    struct td_client client; /* first, so that a callback's opaque pointer is the producer too */
    unsigned unacknowledged;
    enum td_topic last_topic;
    bool brokers_lost; /* as librdkafka reported; they may be back by now */

    GArray *flushed; /* the offsets that the last flush gave out */

    /* Since the last flush. */
    GArray *offsets; /* of int64_t */
    int32_t partition;
    rd_kafka_resp_err_t failure;
    enum td_topic failed_topic;
};

static void note_failure(struct td_producer *producer, rd_kafka_resp_err_t code,
                         enum td_topic topic)
{
    if (!producer->failure) {
        producer->failure = code;
        producer->failed_topic = topic;
    }
}

/* The only proof of delivery: rd_kafka_flush also succeeds after a refused record. */
static void on_report(G_GNUC_UNUSED rd_kafka_t *handle, const rd_kafka_message_t *report,
                      void *opaque)
{
    struct td_producer *producer = opaque;
    producer->unacknowledged--;
    if (report->err) {
        note_failure(producer, report->err, GPOINTER_TO_INT(report->_private));
        return;
    }
    g_array_append_val(producer->offsets, report->offset);
    producer->partition = report->partition;
}

static void on_error(G_GNUC_UNUSED rd_kafka_t *handle, int code, G_GNUC_UNUSED const char *reason,
                     void *opaque)
{
    struct td_producer *producer = opaque;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        producer->brokers_lost = true;
}

static void set_callbacks(rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
}

static const struct td_kafka_role role = {
    .type = RD_KAFKA_PRODUCER,
    .defaults = (const char *const[]){"enable.idempotence=true", "linger.ms=0",
                                      "message.timeout.ms=60000", NULL},
    .required = (const char *const[]){"acks=all", "delivery.report.only.error=false", NULL},
    .set_callbacks = set_callbacks,
};

/* Here, because each command that uses Kafka has exactly one producer. */
static void warn_of_broken_scram(const struct td_client *client)
{
    char mechanism[32] = "";
    size_t size = sizeof mechanism - 1;
    rd_kafka_conf_get(rd_kafka_conf(client->handle), "sasl.mechanisms", mechanism, &size);
    if (g_str_has_prefix(mechanism, "SCRAM") && rd_kafka_version() < 0x02060100)
        td_log(&client->config->log, TD_LOG_WARNING,
               "SCRAM against Kafka 4 needs librdkafka 2.6.1 or later, and this is %s",
               rd_kafka_version_str());
}

struct td_producer *td_producer_open(const struct td_kafka_config *config, struct td_error *err)
{
    struct td_producer *producer = g_new0(struct td_producer, 1);
    producer->offsets = g_array_new(false, false, sizeof(int64_t));
    producer->flushed = g_array_new(false, false, sizeof(int64_t));
    if (!td_client_open(&producer->client, config, &role, err)) {
        td_producer_close(producer);
        return NULL;
    }
    warn_of_broken_scram(&producer->client);
    return producer;
}

void td_producer_close(struct td_producer *producer)
{
    if (!producer)
        return;
    td_client_close(&producer->client);
    g_array_unref(producer->offsets);
    g_array_unref(producer->flushed);
    g_free(producer);
}

struct td_client *td_producer_client(struct td_producer *producer)
{
    return &producer->client;
}

/* So that no report of this batch is counted for the next. */
static void drop_batch(struct td_producer *producer)
{
    rd_kafka_purge(producer->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    while (producer->unacknowledged)
        rd_kafka_poll(producer->client.handle, TD_KAFKA_TICK_MS);
    g_array_set_size(producer->offsets, 0);
    producer->failure = RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* A command gives a lost cluster --broker-timeout to come back, and not the minute that a slow link
 * gets. A worker, whose waits can be cancelled, would only send the same again. */
static bool may_wait(struct td_producer *producer, struct td_error *err)
{
    struct td_client *client = &producer->client;
    const atomic_bool *seems_away = client->config->seems_away;
    bool is_lost = producer->brokers_lost || (seems_away && *seems_away);
    if (!is_lost || client->config->cancel)
        return td_client_usable(client, err);
    producer->brokers_lost = false;
    int partitions;
    return td_client_partitions(client, producer->last_topic, &partitions, err);
}

static bool wait_until_at_most(struct td_producer *producer, unsigned unacknowledged,
                               struct td_error *err)
{
    struct td_client *client = &producer->client;
    bool ok = true;
    while (ok && !producer->failure && producer->unacknowledged > unacknowledged) {
        rd_kafka_poll(client->handle, TD_KAFKA_TICK_MS);
        ok = producer->unacknowledged <= unacknowledged || may_wait(producer, err);
    }
    if (producer->failure)
        ok = td_client_fail(client, producer->failure, "send to", producer->failed_topic, err);
    if (!ok)
        drop_batch(producer);
    return ok;
}

bool td_producer_send(struct td_producer *producer, const struct td_outgoing *record,
                      struct td_error *err)
{
    rd_kafka_headers_t *headers =
        record->headers ? rd_kafka_headers_copy(record->headers) : rd_kafka_headers_new(0);
    rd_kafka_resp_err_t code = rd_kafka_producev(
        producer->client.handle, RD_KAFKA_V_RKT(td_client_topic(&producer->client, record->topic)),
        RD_KAFKA_V_PARTITION(record->partition), RD_KAFKA_V_KEY(record->key, strlen(record->key)),
        RD_KAFKA_V_VALUE((void *)record->value.data, record->value.size),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_HEADERS(headers),
        RD_KAFKA_V_OPAQUE(GINT_TO_POINTER(record->topic)), RD_KAFKA_V_END);
    if (code) {
        rd_kafka_headers_destroy(headers); /* librdkafka takes them only on success */
        note_failure(producer, code, record->topic);
    } else {
        producer->unacknowledged++;
        producer->last_topic = record->topic;
    }
    return wait_until_at_most(producer, MAX_UNACKNOWLEDGED, err);
}

bool td_producer_flush(struct td_producer *producer, struct td_delivery *delivery,
                       struct td_error *err)
{
    if (!wait_until_at_most(producer, 0, err))
        return false;
    GArray *done = producer->offsets;
    producer->offsets = g_array_set_size(producer->flushed, 0);
    producer->flushed = done;
    if (delivery)
        *delivery = (struct td_delivery){producer->partition, (const void *)done->data};
    return true;
}
