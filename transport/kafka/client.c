#include "transport/kafka/client.h"

#include <syslog.h>

enum {
    /* For a cluster to replace a silent broker, and for us to learn of that. */
    FAILOVER_MS = 25000,
};

static const char *const topic_suffixes[TD_TOPIC_COUNT] = {
    [TD_TOPIC_UPLOADS] = "uploads",
    [TD_TOPIC_CHUNKS] = "chunks",
    [TD_TOPIC_COMPLETED] = "completed",
    [TD_TOPIC_DEAD] = "dead",
    [TD_TOPIC_NOTIFICATIONS] = "notifications",
};

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *line)
{
    struct td_client *client = rd_kafka_opaque(handle);
    const char *after_thread_name = g_str_has_prefix(line, "[thrd:") ? strstr(line, "]: ") : NULL;
    const char *text = after_thread_name ? after_thread_name + strlen("]: ") : line;

    bool failure =
        level <= LOG_WARNING && (g_str_equal(facility, "FAIL") || g_str_equal(facility, "GETPID"));
    if (failure) {
        g_mutex_lock(&client->lock);
        g_strlcpy(client->last_failure, text, sizeof client->last_failure);
        g_mutex_unlock(&client->lock);
    }
    /* CONFWARN is mostly about a producer's property given to a consumer, or the reverse. */
    if (g_str_equal(facility, "CONFWARN") || (failure && !client->config->log_failures))
        return;
    if (level <= LOG_WARNING)
        td_log(&client->config->log, TD_LOG_WARNING, "kafka: %s", text);
    else if (level == LOG_DEBUG) /* asked for with -X debug=... */
        td_log(&client->config->log, TD_LOG_INFO, "kafka: %s", text);
}

/* Without a callback, librdkafka logs each failure a second time. */
static void ignore_error(G_GNUC_UNUSED rd_kafka_t *handle, G_GNUC_UNUSED int code,
                         G_GNUC_UNUSED const char *reason, G_GNUC_UNUSED void *client)
{
}

bool td_client_open(struct td_client *client, const struct td_kafka_config *config,
                    const struct td_kafka_role *role, struct td_error *err)
{
    *client = (struct td_client){.config = config};
    g_mutex_init(&client->lock);
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++)
        client->topic_names[topic] =
            g_strconcat(config->topic_prefix, ".", topic_suffixes[topic], NULL);
    rd_kafka_conf_t *conf = td_kafka_conf_new(config, role, err);
    if (!conf)
        return false;

    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, ignore_error);
    if (role->set_callbacks)
        role->set_callbacks(conf);

    char reason[512];
    client->handle = rd_kafka_new(role->type, conf, reason, sizeof reason);
    if (!client->handle) {
        rd_kafka_conf_destroy(conf);
        return td_fail(err, TD_E_USAGE, "Kafka properties: %s", reason);
    }
    return true;
}

void td_client_close(struct td_client *client)
{
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++) {
        if (client->topics[topic])
            rd_kafka_topic_destroy(client->topics[topic]);
        g_free(client->topic_names[topic]);
    }
    if (client->handle)
        rd_kafka_destroy(client->handle);
    g_mutex_clear(&client->lock);
}

/* Made on first use: a handle starts metadata requests, which ACLs may forbid on other topics. */
rd_kafka_topic_t *td_client_topic(struct td_client *client, enum td_topic topic)
{
    if (!client->topics[topic])
        client->topics[topic] =
            rd_kafka_topic_new(client->handle, client->topic_names[topic], NULL);
    return client->topics[topic];
}

static bool is_unanswered(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT ||
           code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE || code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT ||
           code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
}

static rd_kafka_resp_err_t ask_partitions(struct td_client *client, enum td_topic topic,
                                          int timeout_ms, int *count)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->handle, 0, td_client_topic(client, topic), &metadata, timeout_ms);
    if (code)
        return code;
    client->broker_count = MAX(client->broker_count, metadata->broker_cnt);
    code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (!code)
        *count = metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    return code;
}

bool td_client_partitions(struct td_client *client, enum td_topic topic, int *count,
                          struct td_error *err)
{
    int64_t deadline = td_client_deadline(client);
    int64_t left_ms = client->config->timeout_ms;
    rd_kafka_resp_err_t code;
    /* If the broker that was asked goes away, another one can answer. */
    do {
        code = ask_partitions(client, topic, (int)left_ms, count);
        left_ms = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    } while (is_unanswered(code) && left_ms > 0 && td_client_usable(client, err));
    return !code || td_client_fail(client, code, "look up", topic, err);
}

/* Not rd_kafka_query_watermark_offsets, which takes one partition at a time and, before
 * librdkafka 2.3, can outlast its timeout for as long as a broker is away. */
rd_kafka_resp_err_t td_client_list_offsets(struct td_client *client, enum td_topic topic,
                                           rd_kafka_topic_partition_list_t *partitions)
{
    /* librdkafka follows the leaders only of topics that it has a handle for. Without one, it
     * would go on asking a former leader until its cache expires. */
    td_client_topic(client, topic);
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(client->handle, partitions, client->config->timeout_ms);
    for (int i = 0; !code && i < partitions->cnt; i++)
        code = partitions->elems[i].err;
    return code;
}

static bool fail_unanswered(struct td_client *client, rd_kafka_resp_err_t code,
                            struct td_error *err)
{
    char brokers[256] = "";
    size_t size = sizeof brokers - 1;
    rd_kafka_conf_get(rd_kafka_conf(client->handle), "bootstrap.servers", brokers, &size);

    g_mutex_lock(&client->lock);
    td_fail(err, TD_E_KAFKA_UNAVAILABLE, "no answer from Kafka at %s (%s)", brokers,
            *client->last_failure ? client->last_failure : rd_kafka_err2str(code));
    g_mutex_unlock(&client->lock);
    return false;
}

bool td_client_fail(struct td_client *client, rd_kafka_resp_err_t code, const char *action,
                    enum td_topic topic, struct td_error *err)
{
    if (!td_client_usable(client, err))
        return false;

    if (is_unanswered(code))
        fail_unanswered(client, code, err);
    else if (code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
             code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        td_fail(err, TD_E_TOPIC_MISSING, "the topic does not exist");
    else
        td_fail(err, TD_E_KAFKA_UNAVAILABLE, "%s", rd_kafka_err2str(code));
    return td_fail_within(err, "cannot %s %s", action, client->topic_names[topic]);
}

bool td_client_usable(const struct td_client *client, struct td_error *err)
{
    char reason[256];
    if (rd_kafka_fatal_error(client->handle, reason, sizeof reason))
        return td_fail(err, TD_E_KAFKA_FATAL, "the Kafka client cannot go on: %s", reason);
    if (client->config->cancel && *client->config->cancel)
        return td_fail(err, TD_E_CANCELLED, "stopped while waiting for Kafka");
    return true;
}

int64_t td_client_deadline(const struct td_client *client)
{
    return g_get_monotonic_time() + client->config->timeout_ms * G_TIME_SPAN_MILLISECOND;
}

int64_t td_client_leader_deadline(const struct td_client *client)
{
    int failover_ms = client->broker_count > 1 ? FAILOVER_MS : 0;
    return td_client_deadline(client) + failover_ms * G_TIME_SPAN_MILLISECOND;
}
