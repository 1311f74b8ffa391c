#include "transport/kafka/events.h"

#include <inttypes.h>

enum {
    /* A dead letter that held its whole upload could be too large to send, for ever. */
    EXCERPT_SIZE = 512,
};

static void copy_member(cJSON *to, const char *to_name, const cJSON *from, const char *name)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(from, name);
    if (member && !cJSON_IsNull(member))
        cJSON_AddItemToObject(to, to_name, cJSON_Duplicate(member, true));
}

cJSON *td_cloud_event_json(const struct td_cloud_event *event)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "specversion", "1.0");
    cJSON_AddStringToObject(json, "id", event->id);
    cJSON_AddStringToObject(json, "source", event->source);
    cJSON_AddStringToObject(json, "type", event->type);
    td_json_add_text_if_any(json, "subject", event->subject);
    td_json_add_text_if_any(json, "time", event->time);
    cJSON_AddStringToObject(json, "datacontenttype", "application/json");
    cJSON_AddItemToObject(json, "data", event->data);
    return json;
}

static cJSON *completion_event(const struct td_message *message, const struct td_outcome *outcome)
{
    g_autofree char *source =
        g_strconcat("/tracedock/", rd_kafka_topic_name(message->record->rkt), NULL);
    return td_cloud_event_json(
        &(struct td_cloud_event){.id = message->id.text,
                                 .source = source,
                                 .type = "tracedock.upload.completed",
                                 .subject = td_json_text(outcome->json, "sha256"),
                                 .time = td_json_text(outcome->json, "finished_at"),
                                 .data = cJSON_Duplicate(outcome->json, true)});
}

static cJSON *dead_letter(const struct td_message *message, const struct td_outcome *outcome)
{
    const rd_kafka_message_t *record = message->record;
    g_autofree char *offset = g_strdup_printf("%" PRId64, record->offset);
    struct td_bytes head = td_bytes_head(message->value, EXCERPT_SIZE);
    g_autofree char *excerpt = g_base64_encode(head.data, head.size);

    cJSON *letter = td_error_json(&outcome->error);
    cJSON_AddStringToObject(letter, "upload_id", message->id.text);
    cJSON_AddStringToObject(letter, "topic", rd_kafka_topic_name(record->rkt));
    cJSON_AddNumberToObject(letter, "partition", record->partition);
    cJSON_AddRawToObject(letter, "offset", offset);
    static const char *const shared[] = {"uploaded_at", "sha256", "size", "labels"};
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        copy_member(letter, shared[i], outcome->json, shared[i]);
    cJSON_AddStringToObject(letter, "excerpt_base64", excerpt);
    return letter;
}

/* Takes `json`. */
static bool publish(struct td_producer *producer, enum td_topic topic, const char *key,
                    const char *content_type, cJSON *json, struct td_error *err)
{
    char *text = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    g_autoptr(rd_kafka_headers_t) headers = rd_kafka_headers_new(1);
    rd_kafka_header_add(headers, "content-type", -1, content_type, -1);
    struct td_outgoing record = {topic, RD_KAFKA_PARTITION_UA, key, td_str(text), headers};
    bool ok = td_producer_send(producer, &record, err) && td_producer_flush(producer, NULL, err);
    cJSON_free(text);
    return ok;
}

bool td_events_publish(struct td_producer *producer, const struct td_message *message,
                       const struct td_outcome *outcome, struct td_error *err)
{
    /* The dead letter goes first, so whoever sees the event finds it. */
    const char *key = message->id.text;
    if (outcome->status == TD_REJECTED && !publish(producer, TD_TOPIC_DEAD, key, "application/json",
                                                   dead_letter(message, outcome), err))
        return false;
    return publish(producer, TD_TOPIC_COMPLETED, key, TD_CLOUD_EVENT_TYPE,
                   completion_event(message, outcome), err);
}

bool td_events_notify(struct td_producer *producer, const cJSON *event, struct td_error *err)
{
    return publish(producer, TD_TOPIC_NOTIFICATIONS, td_json_text(event, "id"), TD_CLOUD_EVENT_TYPE,
                   cJSON_Duplicate(event, true), err);
}

cJSON *td_event_data(const rd_kafka_message_t *event)
{
    g_autoptr(cJSON) json = cJSON_ParseWithLength(event->payload, event->len);
    return cJSON_DetachItemFromObjectCaseSensitive(json, "data");
}
