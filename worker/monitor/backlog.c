#include "worker/monitor/backlog.h"

#include "transport/kafka/cursor.h"
#include "transport/kafka/message.h"
#include "transport/kafka/offsets.h"

struct td_backlog {
    struct td_cursor *uploads;
    struct td_client group;
    GArray *last; /* spares fetching a record whose time is known */
};

/* It has the group's name in order to read its offsets, but never subscribes or commits. */
static const struct td_kafka_role onlooker = {
    .type = RD_KAFKA_CONSUMER,
    .joins_group = true,
    .required = (const char *const[]){"enable.auto.commit=false", NULL},
};

struct td_backlog *td_backlog_open(const struct td_kafka_config *config, struct td_error *err)
{
    struct td_backlog *backlog = g_new0(struct td_backlog, 1);
    backlog->last = g_array_new(false, true, sizeof(struct td_waiting));
    if (td_client_open(&backlog->group, config, &onlooker, err) &&
        (backlog->uploads = td_cursor_open(config, TD_TOPIC_UPLOADS, err)))
        return backlog;
    td_backlog_close(backlog);
    return NULL;
}

void td_backlog_close(struct td_backlog *backlog)
{
    if (!backlog)
        return;
    td_cursor_close(backlog->uploads);
    td_client_close(&backlog->group);
    g_array_unref(backlog->last);
    g_free(backlog);
}

/* The next record, or the notice of the partition's end. */
static rd_kafka_message_t *await_record(struct td_cursor *cursor, struct td_error *err)
{
    struct td_client *client = td_cursor_client(cursor);
    int64_t deadline = td_client_deadline(client);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__TIMED_OUT;
    while (g_get_monotonic_time() < deadline && td_client_usable(client, err)) {
        rd_kafka_message_t *record = td_cursor_next(cursor);
        if (!record)
            continue;
        if (!record->err || record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
            return record;
        code = record->err;
        rd_kafka_message_destroy(record);
    }
    td_client_fail(client, code, "read", TD_TOPIC_UPLOADS, err);
    return NULL;
}

static bool date_first(struct td_cursor *cursor, int32_t partition, struct td_waiting *waiting,
                       struct td_error *err)
{
    if (!td_cursor_start(cursor, partition, waiting->first_offset, err))
        return false;
    g_autoptr(rd_kafka_message_t) record = await_record(cursor, err);
    td_cursor_stop(cursor);
    if (!record)
        return false;
    if (record->err) { /* the offsets were a transaction's marker, or its aborted records */
        waiting->count = 0;
        return true;
    }
    int64_t uploaded_at = td_upload_time_us(record);
    waiting->first_at = uploaded_at ? uploaded_at : g_get_real_time();
    return true;
}

static td_offsets *all_partitions(const struct td_client *client, int count)
{
    td_offsets *list = rd_kafka_topic_partition_list_new(count);
    rd_kafka_topic_partition_list_add_range(list, client->topic_names[TD_TOPIC_UPLOADS], 0,
                                            count - 1);
    return list;
}

/* Each partition's RD_KAFKA_OFFSET_BEGINNING, _END or _STORED, in the order of their numbers. */
static td_offsets *ask_offsets(struct td_client *client, int count, int64_t which,
                               struct td_error *err)
{
    if (!td_client_usable(client, err))
        return NULL;
    g_autoptr(td_offsets) list = all_partitions(client, count);
    for (int i = 0; i < count; i++)
        list->elems[i].offset = which;
    int timeout_ms = client->config->timeout_ms;
    rd_kafka_resp_err_t code = which == RD_KAFKA_OFFSET_STORED
                                   ? rd_kafka_committed(client->handle, list, timeout_ms)
                                   : td_client_list_offsets(client, TD_TOPIC_UPLOADS, list);
    for (int i = 0; !code && i < count; i++)
        code = list->elems[i].err;
    if (code) {
        td_client_fail(client, code, "read the offsets of", TD_TOPIC_UPLOADS, err);
        return NULL;
    }
    rd_kafka_topic_partition_list_sort(list, NULL, NULL);
    return g_steal_pointer(&list);
}

static bool count_all(struct td_backlog *backlog, GArray *all, struct td_error *err)
{
    struct td_client *reader = td_cursor_client(backlog->uploads);
    int count = (int)all->len;
    /* The ends come last, so that the other two cannot have passed them. */
    g_autoptr(td_offsets) done = NULL;
    g_autoptr(td_offsets) starts = NULL;
    g_autoptr(td_offsets) ends = NULL;
    if (!(done = ask_offsets(&backlog->group, count, RD_KAFKA_OFFSET_STORED, err)) ||
        !(starts = ask_offsets(reader, count, RD_KAFKA_OFFSET_BEGINNING, err)) ||
        !(ends = ask_offsets(reader, count, RD_KAFKA_OFFSET_END, err)))
        return false;

    for (int i = 0; i < count; i++) {
        int64_t next = done->elems[i].offset, start = starts->elems[i].offset,
                end = ends->elems[i].offset;
        if (next < start || next > end)
            next = start; /* as a worker does without a valid offset */
        g_array_index(all, struct td_waiting, i) =
            (struct td_waiting){.count = MAX(end - next, 0), .first_offset = next};
    }
    return true;
}

static bool date_all(struct td_backlog *backlog, GArray *all, struct td_error *err)
{
    for (unsigned i = 0; i < all->len; i++) {
        struct td_waiting *waiting = &g_array_index(all, struct td_waiting, i);
        if (!waiting->count)
            continue;
        const struct td_waiting *last =
            i < backlog->last->len ? &g_array_index(backlog->last, struct td_waiting, i) : NULL;
        if (last && last->first_offset == waiting->first_offset)
            waiting->first_at = last->first_at;
        if (!waiting->first_at && !date_first(backlog->uploads, (int32_t)i, waiting, err))
            return false;
    }
    return true;
}

GArray *td_backlog_measure(struct td_backlog *backlog, struct td_error *err)
{
    /* Or reports of lost connections pile up. */
    struct td_client *reader = td_cursor_client(backlog->uploads);
    rd_kafka_poll(reader->handle, 0);
    rd_kafka_poll(backlog->group.handle, 0);

    int partitions;
    if (!td_client_partitions(reader, TD_TOPIC_UPLOADS, &partitions, err))
        return NULL;
    g_autoptr(GArray) all = g_array_new(false, true, sizeof(struct td_waiting));
    g_array_set_size(all, (unsigned)partitions);
    if (!count_all(backlog, all, err) || !date_all(backlog, all, err))
        return NULL;
    g_array_unref(backlog->last);
    backlog->last = g_steal_pointer(&all);
    return g_array_copy(backlog->last);
}
