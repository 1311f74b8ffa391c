#include "transport/kafka/topics.h"

enum {
    CREATE_TIMEOUT_MS = 30000,
    DAY_MS = 24 * 60 * 60 * 1000,
    SAFE_REPLICAS = 3,
    SAFE_IN_SYNC = 2,
    BROKERS_CHOICE = -1, /* of replicas */
};

static const char in_sync_setting[] = "min.insync.replicas";

static const struct plan {
    bool spread; /* over the configured number of partitions; else it has one */
    int retention_days;
} plans[TD_TOPIC_COUNT] = {
    [TD_TOPIC_UPLOADS] = {.spread = true, .retention_days = 7},
    /* Chunks outlive an upload that waited its whole week, and then its dead letter. */
    [TD_TOPIC_CHUNKS] = {.spread = true, .retention_days = 15},
    [TD_TOPIC_COMPLETED] = {.retention_days = 7},
    [TD_TOPIC_DEAD] = {.retention_days = 7},
    [TD_TOPIC_NOTIFICATIONS] = {.retention_days = 7},
};

static const struct {
    const char *name, *value;
} common_settings[] = {
    {"cleanup.policy", "delete"},
    {"retention.bytes", "-1"},
    /* Retention follows the records' times, and an uploader's clock may be wrong. */
    {"message.timestamp.type", "LogAppendTime"},
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_queue_t, rd_kafka_queue_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_event_t, rd_kafka_event_destroy)

static int planned_partitions(const struct td_client *client, enum td_topic topic)
{
    return plans[topic].spread ? client->config->partitions : 1;
}

static int planned_replicas(const struct td_client *client)
{
    return client->config->replication_factor ? client->config->replication_factor : SAFE_REPLICAS;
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
    g_string_append_printf(wish, " %s=%d and %d replicas", in_sync_setting,
                           MIN(planned_replicas(client), SAFE_IN_SYNC), planned_replicas(client));
    return td_fail(err, TD_E_TOPIC_MISSING, "create %s, since Kafka refused: %s", wish->str,
                   reason);
}

static void request_topic(struct td_client *client, enum td_topic topic, int replicas,
                          rd_kafka_queue_t *replies)
{
    /* It fails only on numbers outside the settings' ranges. */
    rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(
        client->topic_names[topic], planned_partitions(client, topic), replicas, NULL, 0);
    g_assert(request);
    g_autofree char *retention = g_strdup_printf("%" G_GINT64_FORMAT, retention_ms(topic));
    rd_kafka_NewTopic_set_config(request, "retention.ms", retention);
    for (size_t i = 0; i < G_N_ELEMENTS(common_settings); i++)
        rd_kafka_NewTopic_set_config(request, common_settings[i].name, common_settings[i].value);
    if (replicas >= SAFE_IN_SYNC) {
        g_autofree char *in_sync = g_strdup_printf("%d", SAFE_IN_SYNC);
        rd_kafka_NewTopic_set_config(request, in_sync_setting, in_sync);
    }

    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_request_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
    rd_kafka_CreateTopics(client->handle, &request, 1, options, replies);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(request);
}

/* What to ask for after a refusal, or 0. Only the controller knows how many brokers there are:
 * clients are not told of one that is down, which can still be given a replica. */
static int second_choice(const struct td_client *client, int replicas, rd_kafka_resp_err_t refusal)
{
    if (client->config->replication_factor || replicas == BROKERS_CHOICE)
        return 0;
    if (refusal == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR)
        return replicas - 1;
    /* A hosted service may insist on its own numbers. */
    return refusal == RD_KAFKA_RESP_ERR_POLICY_VIOLATION ? BROKERS_CHOICE : 0;
}

/* `missing` is for the error message: all that the administrator will have to create. */
static bool create(struct td_client *client, enum td_topic topic, unsigned missing, bool *created,
                   struct td_error *err)
{
    g_autoptr(rd_kafka_queue_t) replies = rd_kafka_queue_new(client->handle);
    for (int replicas = planned_replicas(client);;) {
        request_topic(client, topic, replicas, replies);
        /* The request times out itself. */
        g_autoptr(rd_kafka_event_t) reply = rd_kafka_queue_poll(replies, -1);
        if (rd_kafka_event_error(reply))
            return td_client_fail(client, rd_kafka_event_error(reply), "create", topic, err);

        size_t count;
        const rd_kafka_topic_result_t *result = rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(reply), &count)[0];
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
        *created = !code;
        if (!code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            return true;
        replicas = second_choice(client, replicas, code);
        if (!replicas)
            return fail_refused(client, missing, rd_kafka_topic_result_error_string(result), err);
    }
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

/* Also raises `brokers` to the number that the answer shows. */
static int ask_replicas(struct td_client *client, enum td_topic topic, int *brokers)
{
    const struct rd_kafka_metadata *metadata;
    if (rd_kafka_metadata(client->handle, 0, td_client_topic(client, topic), &metadata,
                          client->config->timeout_ms))
        return 0;
    int fewest = 0;
    *brokers = MAX(*brokers, metadata->broker_cnt);
    for (int i = 0; metadata->topic_cnt == 1 && i < metadata->topics->partition_cnt; i++) {
        int replicas = metadata->topics->partitions[i].replica_cnt;
        fewest = i ? MIN(fewest, replicas) : replicas;
        *brokers = MAX(*brokers, replicas);
    }
    rd_kafka_metadata_destroy(metadata);
    return fewest;
}

/* It takes the right to DescribeConfigs, which nothing else needs. */
static int ask_min_in_sync(struct td_client *client, enum td_topic topic)
{
    g_autoptr(rd_kafka_queue_t) replies = rd_kafka_queue_new(client->handle);
    rd_kafka_ConfigResource_t *request =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, client->topic_names[topic]);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    rd_kafka_AdminOptions_set_request_timeout(options, client->config->timeout_ms, NULL, 0);
    rd_kafka_DescribeConfigs(client->handle, &request, 1, options, replies);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(request);

    g_autoptr(rd_kafka_event_t) reply = rd_kafka_queue_poll(replies, -1);
    if (rd_kafka_event_error(reply))
        return 0;
    size_t count;
    const rd_kafka_ConfigResource_t **topics = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(reply), &count);
    const rd_kafka_ConfigEntry_t **settings =
        count ? rd_kafka_ConfigResource_configs(topics[0], &count) : NULL;
    for (size_t i = 0; settings && i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(settings[i]);
        if (value && g_str_equal(rd_kafka_ConfigEntry_name(settings[i]), in_sync_setting))
            return (int)g_ascii_strtoll(value, NULL, 10);
    }
    return 0;
}

static void warn_if_unsafe(const struct td_client *client, enum td_topic topic,
                           const struct td_topic_state *state, int brokers)
{
    const struct td_kafka_config *config = client->config;
    const char *name = client->topic_names[topic];
    int expected =
        config->replication_factor ? config->replication_factor : MIN(brokers, SAFE_REPLICAS);
    if (state->replicas && state->replicas < expected)
        td_log(&config->log, TD_LOG_WARNING,
               "topic %s has %d replica%s, not %d, so a broker's failure can stop or lose "
               "uploads; add replicas with kafka-reassign-partitions.sh",
               name, state->replicas, state->replicas == 1 ? "" : "s", expected);
    if (state->min_in_sync && state->min_in_sync < MIN(state->replicas, SAFE_IN_SYNC))
        td_log(&config->log, TD_LOG_WARNING,
               "topic %s has %s=%d, so an acknowledged record may be on one broker only; set it "
               "to %d with kafka-configs.sh",
               name, in_sync_setting, state->min_in_sync, SAFE_IN_SYNC);
}

void td_topics_review(struct td_client *client, struct td_topic_state states[TD_TOPIC_COUNT])
{
    int brokers = 0;
    struct td_error stopped;
    for (int topic = 0; topic < TD_TOPIC_COUNT && td_client_usable(client, &stopped); topic++) {
        if (!states[topic].partitions)
            continue;
        states[topic].replicas = ask_replicas(client, topic, &brokers);
        states[topic].min_in_sync = ask_min_in_sync(client, topic);
    }
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++)
        warn_if_unsafe(client, topic, &states[topic], brokers);
}
