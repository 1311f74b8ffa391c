#include "transport/kafka/bookmarks.h"

#include "base/bytes.h"

#include <inttypes.h>
#include <stdlib.h>

static const char time_key[] = "newest_ms=";

/* 0 if there is none, as after an administrator has moved the group's offsets. */
static int64_t newest_ms(const rd_kafka_topic_partition_t *mark)
{
    /* A tool that copies offsets with the Python client adds a NUL. */
    struct td_bytes text = td_bytes_until_nul(td_bytes(mark->metadata, mark->metadata_size));
    int64_t ms;
    bool valid = td_bytes_starts(text, time_key) &&
                 td_parse_int(td_bytes_skip(text, strlen(time_key)), &ms) && ms < INT64_MAX;
    return valid ? MAX(ms, 0) : 0;
}

static void set_mark(rd_kafka_topic_partition_t *mark, int64_t offset, int64_t ms)
{
    g_autofree char *text = g_strdup_printf("%s%" PRId64, time_key, ms);
    free(mark->metadata);
    mark->metadata = strdup(text); /* librdkafka frees it */
    mark->metadata_size = strlen(text);
    mark->offset = offset;
}

/* 0 unless the broker set it: a sender's time says nothing about the order of records. */
static int64_t append_time_ms(const rd_kafka_message_t *record)
{
    rd_kafka_timestamp_type_t type;
    int64_t ms = rd_kafka_message_timestamp(record, &type);
    return type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? ms : 0;
}

/* A request can succeed, and yet fail for a partition. */
static bool check_reply(struct td_client *client, rd_kafka_resp_err_t code,
                        const td_bookmarks *reply, struct td_error *err)
{
    for (int i = 0; !code && i < reply->cnt; i++)
        code = reply->elems[i].err;
    return !code || td_client_fail(client, code, "check the offsets of", TD_TOPIC_UPLOADS, err);
}

td_bookmarks *td_bookmarks_load(struct td_client *member, struct td_error *err)
{
    g_autoptr(td_bookmarks) bookmarks = NULL;
    rd_kafka_resp_err_t code = rd_kafka_assignment(member->handle, &bookmarks);
    if (!code && bookmarks->cnt)
        code = rd_kafka_committed(member->handle, bookmarks, member->config->timeout_ms);
    return check_reply(member, code, bookmarks, err) ? g_steal_pointer(&bookmarks) : NULL;
}

td_bookmarks *td_bookmarks_advance(td_bookmarks *bookmarks, const rd_kafka_message_t *upload)
{
    const char *topic = rd_kafka_topic_name(upload->rkt);
    rd_kafka_topic_partition_t *mark =
        rd_kafka_topic_partition_list_find(bookmarks, topic, upload->partition);
    if (!mark)
        mark = rd_kafka_topic_partition_list_add(bookmarks, topic, upload->partition);
    int64_t ms = MAX(newest_ms(mark), append_time_ms(upload));
    set_mark(mark, upload->offset + 1, ms);

    td_bookmarks *commit = rd_kafka_topic_partition_list_new(1);
    set_mark(rd_kafka_topic_partition_list_add(commit, topic, upload->partition), mark->offset, ms);
    return commit;
}

static bool needs_check(const rd_kafka_topic_partition_t *mark, const rd_kafka_message_t *upload)
{
    return newest_ms(mark) && (!upload || (upload->partition == mark->partition &&
                                           append_time_ms(upload) > newest_ms(mark)));
}

td_bookmarks *td_bookmarks_find_unread(const td_bookmarks *bookmarks, struct td_client *asker,
                                       const rd_kafka_message_t *upload, struct td_error *err)
{
    /* It goes out with times, and comes back with the first offset at or after each. */
    g_autoptr(td_bookmarks) newer = rd_kafka_topic_partition_list_new(1);
    for (int i = 0; i < bookmarks->cnt; i++) {
        const rd_kafka_topic_partition_t *mark = &bookmarks->elems[i];
        if (needs_check(mark, upload))
            rd_kafka_topic_partition_list_add(newer, mark->topic, mark->partition)->offset =
                newest_ms(mark) + 1;
    }
    rd_kafka_resp_err_t code =
        newer->cnt ? rd_kafka_offsets_for_times(asker->handle, newer, asker->config->timeout_ms)
                   : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!check_reply(asker, code, newer, err))
        return NULL;

    for (int i = newer->cnt - 1; i >= 0; i--) {
        const rd_kafka_topic_partition_t *first = &newer->elems[i];
        const rd_kafka_topic_partition_t *mark =
            rd_kafka_topic_partition_list_find(bookmarks, first->topic, first->partition);
        if (first->offset < 0 || first->offset >= mark->offset)
            rd_kafka_topic_partition_list_del_by_idx(newer, i);
    }
    return g_steal_pointer(&newer);
}
