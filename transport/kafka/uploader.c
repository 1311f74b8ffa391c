#include "transport/kafka/uploader.h"

#include "transport/kafka/topics.h"
#include "transport/s3/transfer.h"

struct td_uploader {
    const struct td_kafka_config *config;
    bool will_wait;
    struct td_producer *producer; /* NULL until it has connected */
    struct td_topic_state topics[TD_TOPIC_COUNT];
    struct td_cursor *events; /* NULL unless it will wait */
    GHashTable *outcomes;     /* by the id of each upload sent: its JSON, or NULL so far */
};

cJSON *td_receipt_json(const struct td_receipt *receipt)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "upload_id", receipt->id.text);
    cJSON_AddStringToObject(json, "status", "queued");
    cJSON_AddStringToObject(json, "sha256", receipt->sha256.hex);
    cJSON_AddNumberToObject(json, "size", (double)receipt->size);
    cJSON_AddNumberToObject(json, "chunks", (double)receipt->chunks);
    g_autofree char *object =
        g_strdup_printf("s3://%s/%s", receipt->object.bucket, receipt->object.key);
    if (*receipt->object.key)
        cJSON_AddStringToObject(json, "object", object);
    cJSON_AddStringToObject(json, "topic", receipt->topic);
    cJSON_AddNumberToObject(json, "partition", receipt->partition);
    cJSON_AddNumberToObject(json, "offset", (double)receipt->offset);
    return json;
}

/* From each partition's present end, as a number: "latest" would be looked up later, perhaps after
 * a quick worker's event. */
static bool follow_events(struct td_uploader *uploader, struct td_error *err)
{
    uploader->events = td_cursor_open(uploader->config, TD_TOPIC_COMPLETED, err);
    int partitions;
    if (!uploader->events || !td_client_partitions(td_cursor_client(uploader->events),
                                                   TD_TOPIC_COMPLETED, &partitions, err))
        return false;
    for (int32_t partition = 0; partition < partitions; partition++) {
        struct td_watermarks marks;
        if (!td_cursor_watermarks(uploader->events, partition, &marks, err) ||
            !td_cursor_start(uploader->events, partition, marks.high, err))
            return false;
    }
    return true;
}

struct td_uploader *td_uploader_new(const struct td_kafka_config *config, bool will_wait)
{
    struct td_uploader *uploader = g_new0(struct td_uploader, 1);
    uploader->config = config;
    uploader->will_wait = will_wait;
    uploader->outcomes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)cJSON_Delete);
    return uploader;
}

static void disconnect(struct td_uploader *uploader)
{
    g_clear_pointer(&uploader->events, td_cursor_close);
    g_clear_pointer(&uploader->producer, td_producer_close);
}

static bool ensure_connected(struct td_uploader *uploader, struct td_error *err)
{
    if (uploader->producer)
        return true;
    unsigned wanted = TD_TOPIC_BIT(TD_TOPIC_UPLOADS);
    if (!uploader->config->s3.endpoint)
        wanted |= TD_TOPIC_BIT(TD_TOPIC_CHUNKS);
    if (uploader->will_wait)
        wanted |= TD_TOPIC_BIT(TD_TOPIC_COMPLETED);

    uploader->producer = td_producer_open(uploader->config, err);
    bool ok = uploader->producer && td_topics_ensure(td_producer_client(uploader->producer), wanted,
                                                     uploader->topics, err);
    if (ok && uploader->will_wait)
        ok = follow_events(uploader, err);
    if (!ok)
        disconnect(uploader);
    return ok;
}

void td_uploader_close(struct td_uploader *uploader)
{
    if (!uploader)
        return;
    disconnect(uploader);
    g_hash_table_unref(uploader->outcomes);
    g_free(uploader);
}

/* The message that makes the upload exist for the workers. */
static bool send_message(struct td_uploader *uploader, struct td_bytes value,
                         const struct td_upload_request *request, struct td_receipt *receipt,
                         struct td_error *err)
{
    g_autofree char *submission =
        request->submission ? g_strdup(request->submission) : g_uuid_string_random();
    bool is_manifest = receipt->chunks > 0 || *receipt->object.key;
    g_autoptr(rd_kafka_headers_t) headers =
        td_message_headers(submission, &receipt->sha256, request->labels, is_manifest);
    td_message_add_values(headers, request->values);
    if (is_manifest && request->submission)
        td_message_identify_by_file(headers);
    receipt->id = is_manifest && !request->submission
                      ? td_upload_id_of(td_str(submission), value)
                      : td_upload_id_by_digest(td_str(submission), &receipt->sha256);

    struct td_outgoing message = {TD_TOPIC_UPLOADS, RD_KAFKA_PARTITION_UA, receipt->id.text, value,
                                  headers};
    struct td_delivery delivery;
    if (!td_producer_send(uploader->producer, &message, err) ||
        !td_producer_flush(uploader->producer, &delivery, err))
        return false;

    receipt->topic = td_producer_client(uploader->producer)->topic_names[TD_TOPIC_UPLOADS];
    receipt->partition = delivery.partition;
    receipt->offset = delivery.offsets[0];
    if (uploader->will_wait)
        g_hash_table_insert(uploader->outcomes, g_strdup(receipt->id.text), NULL);
    return true;
}

static bool try_chunks(struct td_uploader *uploader, struct td_source blob,
                       struct td_send_progress progress, struct td_chunk_range *range,
                       struct td_error *err)
{
    g_autofree char *key = g_uuid_string_random();
    g_strlcpy(range->key, key, sizeof range->key);
    range->partition = g_random_int_range(0, uploader->topics[TD_TOPIC_CHUNKS].partitions);
    return td_chunks_send(uploader->producer, blob, progress, range, err);
}

/* A change of leader can leave a producer's sequence numbers at odds with the broker's, which is
 * fatal to it. No manifest names the chunks yet, so a new producer may safely start over. */
static bool send_chunks(struct td_uploader *uploader, struct td_source blob,
                        struct td_send_progress progress, struct td_chunk_range *range,
                        struct td_error *err)
{
    if (try_chunks(uploader, blob, progress, range, err))
        return true;
    struct td_producer *fresh =
        err->code == TD_E_KAFKA_FATAL ? td_producer_open(uploader->config, err) : NULL;
    if (!fresh)
        return false;
    td_producer_close(uploader->producer);
    uploader->producer = fresh;
    return try_chunks(uploader, blob, progress, range, err);
}

/* Named by its content, so that a retry adds no object and no upload overwrites another's. */
static bool put_object(const struct td_kafka_config *config, struct td_source blob,
                       struct td_send_progress progress, struct td_manifest *manifest,
                       struct td_error *err)
{
    g_autofree char *key = g_strconcat(config->topic_prefix, "/", manifest->sha256.hex, NULL);
    struct td_s3_watch watch = {.report = progress.report, .context = progress.context};
    return td_s3_object_init(&manifest->object, td_str(config->s3.buckets[0]), td_str(key), err) &&
           td_s3_put(&config->s3, &manifest->object, blob, &manifest->sha256, watch, err);
}

static bool send_blob(struct td_uploader *uploader, const struct td_upload_request *request,
                      struct td_receipt *receipt, struct td_error *err)
{
    struct td_source blob = request->blob;
    struct td_send_progress progress = request->progress;
    *receipt = (struct td_receipt){.sha256 = request->sha256, .size = blob.size};
    const struct td_kafka_config *config = uploader->config;
    bool in_s3 = config->s3.endpoint && blob.size;
    if (!in_s3 && blob.size <= TD_CHUNK_SIZE) {
        if (!blob.is_file && blob.size)
            return send_message(uploader, td_bytes(blob.memory + blob.start, blob.size), request,
                                receipt, err);
        g_autofree void *value = g_malloc(blob.size + 1); /* not NULL for an empty file */
        return td_source_read(blob, value, err) &&
               send_message(uploader, td_bytes(value, blob.size), request, receipt, err);
    }

    struct td_manifest manifest = {
        .sha256 = request->sha256, .size = (int64_t)blob.size, .in_s3 = in_s3};
    if (in_s3 ? !put_object(config, blob, progress, &manifest, err)
              : !send_chunks(uploader, blob, progress, &manifest.chunks, err))
        return false;
    receipt->object = manifest.object;
    receipt->chunks = manifest.chunks.count;

    char *text = td_manifest_print(&manifest);
    bool ok = send_message(uploader, td_str(text), request, receipt, err);
    cJSON_free(text);
    return ok;
}

bool td_uploader_send(struct td_uploader *uploader, const struct td_upload_request *request,
                      struct td_receipt *receipt, struct td_error *err)
{
    return ensure_connected(uploader, err) && send_blob(uploader, request, receipt, err);
}

/* Events are keyed by upload id, so those of other uploaders need no parsing. */
static void keep_if_ours(struct td_uploader *uploader, const rd_kafka_message_t *event)
{
    g_autofree char *id = g_strndup(event->key, event->key_len);
    cJSON *data = id && g_hash_table_contains(uploader->outcomes, id) ? td_event_data(event) : NULL;
    if (data)
        g_hash_table_insert(uploader->outcomes, g_steal_pointer(&id), data);
}

bool td_uploader_wait(struct td_uploader *uploader, const struct td_upload_id *id, int64_t deadline,
                      struct td_outcome *outcome, struct td_error *err)
{
    const cJSON *data;
    while (!(data = g_hash_table_lookup(uploader->outcomes, id->text))) {
        if (g_get_monotonic_time() > deadline)
            return td_fail(err, TD_E_NO_OUTCOME,
                           "upload %s is in Kafka, but no worker finished it within "
                           "--wait-timeout. It stays queued; `tracedock status %s` will show it",
                           id->text, id->text);
        g_autoptr(rd_kafka_message_t) event = td_cursor_next(uploader->events);
        if (event && !event->err)
            keep_if_ours(uploader, event);
        else if (event && event->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
            td_log(&td_cursor_client(uploader->events)->config->log, TD_LOG_WARNING, "kafka: %s",
                   rd_kafka_message_errstr(event));
    }
    return td_outcome_from_json(outcome, cJSON_Duplicate(data, true), err);
}
