#include "transport/kafka/topics.h"

enum {
    CREATE_TIMEOUT_MS = 30000,
    DAY_MS = 24 * 60 * 60 * 1000,
};

static const struct plan {
    bool spread; /* over the configured number of partitions; else it has one */
    int retention_days;
} plans[TD_TOPIC_COUNT] = {
    [TD_TOPIC_UPLOADS] = {.spread = true, .retention_days = 7},
    /* Chunks outlive an upload that waited its whole week, and then its dead letter. */
    [TD_TOPIC_CHUNKS] = {.spread = true, .retention_days = 15},
    [TD_TOPIC_COMPLETED] = {.retention_days = 7},
    [TD_TOPIC_DEAD] = {.retention_days = 7},
};

static const struct {
    const char *name, *value;
} common_settings[] = {
    {"cleanup.policy", "delete"},
    {"retention.bytes", "-1"},
    /* Retention follows the records' times, and an uploader's clock may be wrong. */
    {"message.timestamp.type", "LogAppendTime"},
};

static int planned_partitions(const struct td_client *client, enum td_topic topic)
{
    return plans[topic].spread ? client->config->partitions : 1;
}

static int64_t retention_ms(enum td_topic topic)
{
    return (int64_t)plans[topic].retention_days * DAY_MS;
}

static bool fail_refused(const struct td_client *client, unsigned missing, const char *reason,
                         struct td_error *err)
{
    g_autoptr(GString) wish = g_string_new(NULL);
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++)
        if (missing & TD_TOPIC_BIT(topic))
            g_string_append_printf(wish, "%s (partitions %d, retention %d days), ",
                                   client->topic_names[topic], planned_partitions(client, topic),
                                   plans[topic].retention_days);
    g_string_append(wish, "with");
    for (size_t i = 0; i < G_N_ELEMENTS(common_settings); i++)
        g_string_append_printf(wish, " %s=%s", common_settings[i].name, common_settings[i].value);
    return td_fail(err, TD_E_TOPIC_MISSING, "create %s, since Kafka refused: %s", wish->str,
                   reason);
}

static void request_topic(struct td_client *client, enum td_topic topic, rd_kafka_queue_t *replies)
{
    /* It fails only on numbers outside the settings' ranges. */
    rd_kafka_NewTopic_t *request =
        rd_kafka_NewTopic_new(client->topic_names[topic], planned_partitions(client, topic),
                              client->config->replication_factor, NULL, 0);
    g_assert(request);
    g_autofree char *retention = g_strdup_printf("%" G_GINT64_FORMAT, retention_ms(topic));
    rd_kafka_NewTopic_set_config(request, "retention.ms", retention);
    for (size_t i = 0; i < G_N_ELEMENTS(common_settings); i++)
        rd_kafka_NewTopic_set_config(request, common_settings[i].name, common_settings[i].value);

    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_request_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
    rd_kafka_CreateTopics(client->handle, &request, 1, options, replies);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(request);
}

/* `missing` is for the error message: all that the administrator will have to create. */
static bool create(struct td_client *client, enum td_topic topic, unsigned missing, bool *created,
                   struct td_error *err)
{
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client->handle);
    request_topic(client, topic, replies);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1); /* the request times out itself */

    bool ok = true;
    if (rd_kafka_event_error(reply)) {
        ok = td_client_fail(client, rd_kafka_event_error(reply), "create", topic, err);
    } else {
        size_t count;
        const rd_kafka_topic_result_t *result = rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(reply), &count)[0];
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
        *created = !code;
        if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            ok = fail_refused(client, missing, rd_kafka_topic_result_error_string(result), err);
    }
    rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(replies);
    return ok;
}

/* Brokers learn of a new topic a moment after the controller has made it. */
static bool await(struct td_client *client, enum td_topic topic, int *partitions,
                  struct td_error *err)
{
    int64_t deadline = td_client_deadline(client);
    while (!td_client_partitions(client, topic, partitions, err)) {
        if (g_get_monotonic_time() > deadline || !td_client_usable(client, err))
            return false;
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

bool td_topics_ensure(struct td_client *client, unsigned wanted,
                      struct td_topic_state states[TD_TOPIC_COUNT], struct td_error *err)
{
    unsigned missing = 0;
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++) {
        states[topic] = (struct td_topic_state){0};
        if (!(wanted & TD_TOPIC_BIT(topic)) ||
            td_client_partitions(client, topic, &states[topic].partitions, err))
            continue;
        if (err->code != TD_E_TOPIC_MISSING)
            return false;
        missing |= TD_TOPIC_BIT(topic);
    }
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++) {
        if (!(missing & TD_TOPIC_BIT(topic)))
            continue;
        if (!create(client, topic, missing, &states[topic].created, err) ||
            !await(client, topic, &states[topic].partitions, err))
            return false;
        missing &= ~TD_TOPIC_BIT(topic);
    }
    return true;
}
