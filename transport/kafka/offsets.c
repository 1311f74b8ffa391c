#include "transport/kafka/offsets.h"

#include "base/bytes.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_CLOCK_SKEW_MS = 60000, /* between brokers: a newer record may have a time this much older */
};

static const char time_key[] = "newest_ms=";

/* 0 if there is none, as after an administrator has moved the group's offsets. */
static int64_t newest_ms(const rd_kafka_topic_partition_t *position)
{
    /* A tool that copies offsets with the Python client adds a NUL. */
    struct td_bytes text =
        td_bytes_until_nul(td_bytes(position->metadata, position->metadata_size));
    int64_t ms;
    bool valid = td_bytes_starts(text, time_key) &&
                 td_parse_int(td_bytes_skip(text, strlen(time_key)), &ms) && ms < INT64_MAX;
    return valid ? MAX(ms, 0) : 0;
}

static void set_position(rd_kafka_topic_partition_t *position, int64_t offset, int64_t ms)
{
    g_autofree char *text = g_strdup_printf("%s%" PRId64, time_key, ms);
    free(position->metadata);
    position->metadata = strdup(text); /* librdkafka frees it */
    position->metadata_size = strlen(text);
    position->offset = offset;
}

/* 0 unless the broker set it: a sender's time says nothing about the order of records. */
static int64_t append_time_ms(const rd_kafka_message_t *record)
{
    rd_kafka_timestamp_type_t type;
    int64_t ms = rd_kafka_message_timestamp(record, &type);
    return type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? ms : 0;
}

/* A request can succeed, and yet fail for a partition. */
static bool check_reply(struct td_client *client, rd_kafka_resp_err_t code, const td_offsets *reply,
                        struct td_error *err)
{
    for (int i = 0; !code && i < reply->cnt; i++)
        code = reply->elems[i].err;
    return !code || td_client_fail(client, code, "check the offsets of", TD_TOPIC_UPLOADS, err);
}

td_offsets *td_offsets_load(struct td_client *member, struct td_error *err)
{
    g_autoptr(td_offsets) offsets = NULL;
    rd_kafka_resp_err_t code = rd_kafka_assignment(member->handle, &offsets);
    if (!code && offsets->cnt)
        code = rd_kafka_committed(member->handle, offsets, member->config->timeout_ms);
    return check_reply(member, code, offsets, err) ? g_steal_pointer(&offsets) : NULL;
}

td_offsets *td_offsets_advance(td_offsets *offsets, const rd_kafka_message_t *upload)
{
    const char *topic = rd_kafka_topic_name(upload->rkt);
    rd_kafka_topic_partition_t *position =
        rd_kafka_topic_partition_list_find(offsets, topic, upload->partition);
    if (!position)
        position = rd_kafka_topic_partition_list_add(offsets, topic, upload->partition);
    int64_t ms = MAX(newest_ms(position), append_time_ms(upload));
    set_position(position, upload->offset + 1, ms);

    td_offsets *commit = rd_kafka_topic_partition_list_new(1);
    set_position(rd_kafka_topic_partition_list_add(commit, topic, upload->partition),
                 position->offset, ms);
    return commit;
}

static bool needs_check(const rd_kafka_topic_partition_t *position,
                        const rd_kafka_message_t *upload)
{
    if (!newest_ms(position))
        return false;
    if (!upload)
        return true;
    return upload->partition == position->partition && append_time_ms(upload) > newest_ms(position);
}

td_offsets *td_offsets_find_unread(const td_offsets *offsets, struct td_client *idle_client,
                                   const rd_kafka_message_t *upload, struct td_error *err)
{
    /* It goes out with times, and comes back with the first offset at or after each. */
    g_autoptr(td_offsets) newer = rd_kafka_topic_partition_list_new(1);
    for (int i = 0; i < offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *position = &offsets->elems[i];
        if (needs_check(position, upload))
            rd_kafka_topic_partition_list_add(newer, position->topic, position->partition)->offset =
                newest_ms(position) + 1;
    }
    rd_kafka_resp_err_t code = newer->cnt
                                   ? td_client_list_offsets(idle_client, TD_TOPIC_UPLOADS, newer)
                                   : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!check_reply(idle_client, code, newer, err))
        return NULL;

    for (int i = newer->cnt - 1; i >= 0; i--) {
        const rd_kafka_topic_partition_t *first = &newer->elems[i];
        const rd_kafka_topic_partition_t *position =
            rd_kafka_topic_partition_list_find(offsets, first->topic, first->partition);
        if (first->offset < 0 || first->offset >= position->offset)
            rd_kafka_topic_partition_list_del_by_idx(newer, i);
    }
    return g_steal_pointer(&newer);
}

td_offsets *td_offsets_skip_repeats(const td_offsets *offsets, struct td_client *idle_client,
                                    const rd_kafka_message_t *upload, struct td_error *err)
{
    const char *topic = rd_kafka_topic_name(upload->rkt);
    const rd_kafka_topic_partition_t *position =
        rd_kafka_topic_partition_list_find(offsets, topic, upload->partition);
    g_autoptr(td_offsets) recent = rd_kafka_topic_partition_list_new(1);
    if (!position || upload->offset >= position->offset || !append_time_ms(upload) ||
        append_time_ms(upload) >= newest_ms(position) - MAX_CLOCK_SKEW_MS)
        return g_steal_pointer(&recent);

    rd_kafka_topic_partition_list_add(recent, topic, upload->partition)->offset =
        newest_ms(position) - MAX_CLOCK_SKEW_MS;
    rd_kafka_resp_err_t code = td_client_list_offsets(idle_client, TD_TOPIC_UPLOADS, recent);
    if (!check_reply(idle_client, code, recent, err))
        return NULL;
    if (recent->elems[0].offset <= upload->offset) /* the log was cut, and has nothing recent */
        rd_kafka_topic_partition_list_del_by_idx(recent, 0);
    else
        recent->elems[0].offset = MIN(recent->elems[0].offset, position->offset);
    return g_steal_pointer(&recent);
}
