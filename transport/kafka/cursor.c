#include "transport/kafka/cursor.h"

enum {
    /* A fetch may take this many broker timeouts: it is much bigger than other answers. */
    TIMEOUTS_PER_FETCH = 6,
    SHORTEST_NAP_US = 100,
    LONGEST_NAP_US = 10000,
};

struct td_cursor {
    struct td_client client;
    enum td_topic topic;
    rd_kafka_queue_t *records;
    GArray *started; /* of int32_t partitions */
    /* For fetches of one batch, once needed: a librdkafka handle has one size of fetch. */
    struct td_cursor *narrow;
};

/* A new start waits for the fetch in flight to end. */
static const char *const defaults[] = {"fetch.wait.max.ms=10", "fetch.error.backoff.ms=100", NULL};

/* On a lost offset, the other resets would wait for ever or return other records. */
#define EXACT_OFFSETS \
    "auto.offset.reset=error", "enable.partition.eof=true", "enable.auto.commit=false"
/* Otherwise anyone's open transaction hides all records after its first, and looks like the
 * partition's end. Chunks count through their manifest, and events are never in a transaction. */
#define PAST_TRANSACTIONS "isolation.level=read_uncommitted"

static const char *const for_uploads[] = {EXACT_OFFSETS, NULL};
static const char *const for_events[] = {EXACT_OFFSETS, PAST_TRANSACTIONS, NULL};

static struct td_cursor *open_with(const struct td_kafka_config *config, enum td_topic topic,
                                   const char *const *required, struct td_error *err)
{
    struct td_cursor *cursor = g_new0(struct td_cursor, 1);
    cursor->topic = topic;
    cursor->started = g_array_new(false, false, sizeof(int32_t));
    struct td_kafka_role role = {
        .type = RD_KAFKA_CONSUMER, .defaults = defaults, .required = required};
    if (!td_client_open(&cursor->client, config, &role, err)) {
        td_cursor_close(cursor);
        return NULL;
    }
    cursor->records = rd_kafka_queue_new(cursor->client.handle);
    return cursor;
}

/* A broker sends a fetch's first batch whole, however small `fetch_size` is. */
static struct td_cursor *open_for_chunks(const struct td_kafka_config *config, int fetch_size,
                                         struct td_error *err)
{
    g_autofree char *size = g_strdup_printf("max.partition.fetch.bytes=%d", fetch_size);
    const char *const required[] = {
        EXACT_OFFSETS,
        PAST_TRANSACTIONS,
        size,
        /* No reading ahead. Each start puts a barrier in the queue, which counts as a message. */
        "queued.min.messages=2",
        /* From librdkafka 2.2, a full queue would delay the next start by a second. */
        rd_kafka_version() >= 0x02020000 ? "fetch.queue.backoff.ms=1" : NULL,
        NULL,
    };
    return open_with(config, TD_TOPIC_CHUNKS, required, err);
}

struct td_cursor *td_cursor_open(const struct td_kafka_config *config, enum td_topic topic,
                                 struct td_error *err)
{
    if (topic == TD_TOPIC_CHUNKS)
        return open_for_chunks(config, TD_WIDE_FETCH_SIZE, err);
    return open_with(config, topic, topic == TD_TOPIC_UPLOADS ? for_uploads : for_events, err);
}

static void close_one(struct td_cursor *cursor)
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

void td_cursor_close(struct td_cursor *cursor)
{
    if (cursor)
        g_clear_pointer(&cursor->narrow, close_one);
    close_one(cursor);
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
    int64_t deadline = td_client_leader_deadline(client);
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

static void stop_one(struct td_cursor *cursor)
{
    for (unsigned i = 0; i < cursor->started->len; i++)
        rd_kafka_consume_stop(td_client_topic(&cursor->client, cursor->topic),
                              g_array_index(cursor->started, int32_t, i));
    g_array_set_size(cursor->started, 0);

    /* Frees what was fetched ahead. */
    for (rd_kafka_message_t *record; (record = rd_kafka_consume_queue(cursor->records, 0));)
        rd_kafka_message_destroy(record);
}

void td_cursor_stop(struct td_cursor *cursor)
{
    stop_one(cursor);
    if (cursor->narrow)
        stop_one(cursor->narrow);
}

rd_kafka_message_t *td_cursor_next(struct td_cursor *cursor)
{
    rd_kafka_poll(cursor->client.handle, 0); /* or reports of lost connections pile up */
    return rd_kafka_consume_queue(cursor->records, TD_KAFKA_TICK_MS);
}

static bool ensure_narrow(struct td_cursor *cursor, struct td_error *err)
{
    if (cursor->narrow)
        return true;
    cursor->narrow = open_for_chunks(cursor->client.config, 1, err);
    int partitions; /* asking finds the leaders now, rather than at librdkafka's next round */
    return cursor->narrow &&
           td_client_partitions(&cursor->narrow->client, cursor->topic, &partitions, err);
}

bool td_cursor_request(struct td_cursor *cursor, int32_t partition, int64_t offset,
                       enum td_fetch size, struct td_error *err)
{
    if (size == TD_FETCH_WIDE)
        return td_cursor_start(cursor, partition, offset, err);
    return ensure_narrow(cursor, err) && td_cursor_start(cursor->narrow, partition, offset, err);
}

/* librdkafka fetches again if it finds the queue empty right after filling it, as it would with a
 * reader blocked on the queue. So this looks from time to time. */
static bool await_queued(struct td_cursor *cursor, size_t length, int64_t since,
                         struct td_error *err)
{
    struct td_client *client = &cursor->client;
    while (rd_kafka_queue_length(cursor->records) < length) {
        rd_kafka_poll(client->handle, 0); /* or reports of lost connections pile up */
        int64_t waited_us = g_get_monotonic_time() - since;
        if (waited_us / G_TIME_SPAN_MILLISECOND / TIMEOUTS_PER_FETCH > client->config->timeout_ms ||
            !td_client_usable(client, err))
            return td_client_fail(client, RD_KAFKA_RESP_ERR__TIMED_OUT, "read", cursor->topic, err);
        g_usleep((gulong)CLAMP(waited_us / 8, SHORTEST_NAP_US, LONGEST_NAP_US));
    }
    return true;
}

/* The offset after the last record or marker that left the queue; negative before the first. */
static int64_t position(struct td_cursor *cursor)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, cursor->client.topic_names[cursor->topic],
                                      g_array_index(cursor->started, int32_t, 0));
    rd_kafka_position(cursor->client.handle, list);
    int64_t offset = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return offset;
}

/* Takes what is queued now. An error after some records is left for the next fetch to meet. */
static bool drain(struct td_cursor *cursor, GPtrArray *records, struct td_error *err)
{
    for (size_t left = rd_kafka_queue_length(cursor->records); left; left--) {
        g_autoptr(rd_kafka_message_t) record = rd_kafka_consume_queue(cursor->records, 0);
        if (!record)
            break;
        if (record->err)
            return records->len ||
                   td_client_fail(&cursor->client, record->err, "read", cursor->topic, err);
        g_ptr_array_add(records, g_steal_pointer(&record));
    }
    return true;
}

GPtrArray *td_cursor_collect(struct td_cursor *cursor, int64_t *next_offset, struct td_error *err)
{
    struct td_cursor *asked = cursor->started->len ? cursor : cursor->narrow;
    g_autoptr(GPtrArray) records =
        g_ptr_array_new_with_free_func((GDestroyNotify)rd_kafka_message_destroy);
    int64_t since = g_get_monotonic_time();
    /* The barrier and the answer; but what was queued may be left over from an earlier fetch. */
    bool ok = await_queued(asked, 2, since, err) && drain(asked, records, err);
    while (ok && position(asked) < 0)
        ok = await_queued(asked, 1, since, err) && drain(asked, records, err);
    if (ok)
        *next_offset = position(asked);
    stop_one(asked);
    if (!ok) /* it may not know of a partition yet; its successor will */
        g_clear_pointer(&cursor->narrow, close_one);
    return ok ? g_steal_pointer(&records) : NULL;
}
