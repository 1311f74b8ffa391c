#include "transport/kafka/topics.h"
#include "cli/kafka.h"
#include "cli/output.h"
#include "transport/kafka/producer.h"

static void print_topic(const struct td_settings *settings, const char *name,
                        const struct td_topic_state *state)
{
    if (!settings->json) {
        td_print_line("%s %s, %d partition%s", name, state->created ? "created" : "exists",
                      state->partitions, state->partitions == 1 ? "" : "s");
        return;
    }
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "topic", name);
    cJSON_AddNumberToObject(json, "partitions", state->partitions);
    cJSON_AddBoolToObject(json, "created", state->created);
    if (state->replicas)
        cJSON_AddNumberToObject(json, "replicas", state->replicas);
    if (state->min_in_sync)
        cJSON_AddNumberToObject(json, "min_insync_replicas", state->min_in_sync);
    td_print_json(json);
}

/* Only `serve` needs it, so a cluster whose ACLs know the others alone is still usable. */
static void ensure_notifications(struct td_client *client, struct td_topic_state *state)
{
    struct td_error err;
    struct td_topic_state states[TD_TOPIC_COUNT];
    if (td_topics_ensure(client, TD_TOPIC_BIT(TD_TOPIC_NOTIFICATIONS), states, &err))
        *state = states[TD_TOPIC_NOTIFICATIONS];
    else
        td_log(&client->config->log, TD_LOG_WARNING, "notifications have no topic: %s",
               err.message);
}

enum td_exit td_command_topics(const struct td_settings *settings)
{
    struct td_error err;
    struct td_kafka_config config;
    struct td_producer *producer = NULL;
    struct td_topic_state states[TD_TOPIC_COUNT];
    bool ok = td_settings_kafka(settings, &config, &err) &&
              (producer = td_producer_open(&config, &err)) &&
              td_topics_ensure(td_producer_client(producer), TD_UPLOAD_TOPICS, states, &err);
    if (ok) {
        ensure_notifications(td_producer_client(producer), &states[TD_TOPIC_NOTIFICATIONS]);
        td_topics_review(td_producer_client(producer), states);
    }
    for (int topic = 0; ok && topic < TD_TOPIC_COUNT; topic++)
        if (states[topic].partitions)
            print_topic(settings, td_producer_client(producer)->topic_names[topic], &states[topic]);

    td_producer_close(producer);
    td_settings_kafka_clear(&config);
    return ok ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
