#include "transport/kafka/cursor.h"

struct td_cursor {
    struct td_client client;
    enum td_topic topic;
    rd_kafka_queue_t *records;
    GArray *started; /* of int32_t partitions */
};

static const struct td_kafka_role role = {
    .type = RD_KAFKA_CONSUMER,
    /* A new start waits for the fetch in flight to end. */
    .defaults = (const char *const[]){"fetch.wait.max.ms=10", "fetch.error.backoff.ms=100", NULL},
    /* On a lost offset, the other resets would wait for ever or return other records. */
    .required = (const char *const[]){"auto.offset.reset=error", "enable.partition.eof=true",
                                      "enable.auto.commit=false", NULL},
};

struct td_cursor *td_cursor_open(const struct td_kafka_config *config, enum td_topic topic,
                                 struct td_error *err)
{
    struct td_cursor *cursor = g_new0(struct td_cursor, 1);
    cursor->topic = topic;
    cursor->started = g_array_new(false, false, sizeof(int32_t));
    if (!td_client_open(&cursor->client, config, &role, err)) {
        td_cursor_close(cursor);
        return NULL;
    }
    cursor->records = rd_kafka_queue_new(cursor->client.handle);
    return cursor;
}

void td_cursor_close(struct td_cursor *cursor)
{
    if (!cursor)
        return;
    if (cursor->records) {
        td_cursor_stop(cursor);
        rd_kafka_queue_destroy(cursor->records);
    }
    g_array_unref(cursor->started);
    td_client_close(&cursor->client);
    g_free(cursor);
}

struct td_client *td_cursor_client(struct td_cursor *cursor)
{
    return &cursor->client;
}

/* `which` is RD_KAFKA_OFFSET_BEGINNING or _END. */
static rd_kafka_resp_err_t ask_offset(struct td_cursor *cursor, int32_t partition, int64_t which,
                                      int64_t *offset)
{
    struct td_client *client = &cursor->client;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, client->topic_names[cursor->topic], partition)->offset =
        which;
    rd_kafka_resp_err_t code = td_client_list_offsets(client, cursor->topic, list);
    *offset = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    /* A negative end would make sound chunks look missing. */
    return !code && *offset < 0 ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : code;
}

bool td_cursor_watermarks(struct td_cursor *cursor, int32_t partition, struct td_watermarks *marks,
                          struct td_error *err)
{
    struct td_client *client = &cursor->client;
    int64_t deadline = td_client_deadline(client);
    for (;;) {
        rd_kafka_resp_err_t code =
            ask_offset(cursor, partition, RD_KAFKA_OFFSET_BEGINNING, &marks->low);
        if (!code)
            code = ask_offset(cursor, partition, RD_KAFKA_OFFSET_END, &marks->high);
        if (!code)
            return true;
        if (g_get_monotonic_time() > deadline || !td_client_usable(client, err))
            return td_client_fail(client, code, "read", cursor->topic, err);
        g_usleep(TD_KAFKA_TICK_MS * G_TIME_SPAN_MILLISECOND); /* for a new leader to take over */
    }
}

bool td_cursor_start(struct td_cursor *cursor, int32_t partition, int64_t offset,
                     struct td_error *err)
{
    rd_kafka_topic_t *topic = td_client_topic(&cursor->client, cursor->topic);
    if (rd_kafka_consume_start_queue(topic, partition, offset, cursor->records) != 0)
        return td_client_fail(&cursor->client, rd_kafka_last_error(), "read", cursor->topic, err);
    g_array_append_val(cursor->started, partition);
    return true;
}

void td_cursor_stop(struct td_cursor *cursor)
{
    for (unsigned i = 0; i < cursor->started->len; i++)
        rd_kafka_consume_stop(td_client_topic(&cursor->client, cursor->topic),
                              g_array_index(cursor->started, int32_t, i));
    g_array_set_size(cursor->started, 0);

    /* Frees what was fetched ahead. */
    for (rd_kafka_message_t *record; (record = rd_kafka_consume_queue(cursor->records, 0));)
        rd_kafka_message_destroy(record);
}

rd_kafka_message_t *td_cursor_next(struct td_cursor *cursor)
{
    rd_kafka_poll(cursor->client.handle, 0); /* or reports of lost connections pile up */
    return rd_kafka_consume_queue(cursor->records, TD_KAFKA_TICK_MS);
}
