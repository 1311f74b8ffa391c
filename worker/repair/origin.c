#include "worker/repair/origin.h"

#include "base/spool.h"
#include "transport/kafka/blob.h"

#include <inttypes.h>
#include <unistd.h>

/* Of a message in the upload topic. */
struct position {
    int64_t partition, offset;
};

void td_origin_reader_close(struct td_origin_reader *reader)
{
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++)
        td_cursor_close(reader->cursors[topic]);
}

static struct td_cursor *cursor_of(struct td_origin_reader *reader, enum td_topic topic,
                                   struct td_error *err)
{
    if (!reader->cursors[topic])
        reader->cursors[topic] = td_cursor_open(reader->kafka, topic, err);
    return reader->cursors[topic];
}

/* A worker writes TOPIC/PARTITION/OFFSET; `ingest` writes a file's name. */
static bool parse_source(const struct td_origin_reader *reader, const char *source,
                         struct position *position)
{
    g_autofree char *topic = g_strconcat(reader->kafka->topic_prefix, ".uploads/", NULL);
    struct td_bytes partition, offset;
    return source && g_str_has_prefix(source, topic) &&
           td_bytes_split(td_str(source + strlen(topic)), "/", &partition, &offset) &&
           td_parse_int(partition, &position->partition) &&
           td_parse_int(offset, &position->offset) && position->partition >= 0;
}

static bool fail_gone(const char *source, struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND, "message %s has expired from Kafka; only the file can help",
                   source);
}

/* Reading a partition or an offset that is not there gives silence, not an error. */
static bool check_position(struct td_cursor *cursor, struct position position, const char *source,
                           struct td_error *err)
{
    int partitions;
    struct td_watermarks marks;
    if (!td_client_partitions(td_cursor_client(cursor), TD_TOPIC_UPLOADS, &partitions, err))
        return false;
    if (position.partition >= partitions)
        return fail_gone(source, err);
    if (!td_cursor_watermarks(cursor, (int32_t)position.partition, &marks, err))
        return false;
    if (position.offset < marks.low || position.offset >= marks.high)
        return fail_gone(source, err);
    return true;
}

static rd_kafka_message_t *read_one(struct td_cursor *cursor, struct position position,
                                    struct td_error *err)
{
    if (!td_cursor_start(cursor, (int32_t)position.partition, position.offset, err))
        return NULL;
    struct td_client *client = td_cursor_client(cursor);
    int64_t deadline = td_client_deadline(client);
    g_autoptr(rd_kafka_message_t) record = NULL;
    while (!record && g_get_monotonic_time() < deadline)
        record = td_cursor_next(cursor);
    td_cursor_stop(cursor);
    if (record && !record->err)
        return g_steal_pointer(&record);
    td_client_fail(client, record ? record->err : RD_KAFKA_RESP_ERR__TIMED_OUT, "read",
                   TD_TOPIC_UPLOADS, err);
    return NULL;
}

/* A recreated topic has other uploads at the same offsets. */
static bool is_upload(const rd_kafka_message_t *record, const char *upload_id)
{
    struct td_message message;
    struct td_error ignored;
    td_message_read(&message, record, &ignored);
    bool same = g_str_equal(message.id.text, upload_id);
    td_message_clear(&message);
    return same;
}

rd_kafka_message_t *td_origin_message(struct td_origin_reader *reader,
                                      const struct td_origin *origin, struct td_error *err)
{
    const char *source = origin->source;
    struct position position;
    if (!parse_source(reader, source, &position)) {
        td_fail(err, TD_E_NOT_FOUND, "it came from %s, not through these topics; give the file",
                source ? source : "elsewhere");
        return NULL;
    }
    struct td_cursor *cursor = cursor_of(reader, TD_TOPIC_UPLOADS, err);
    if (!cursor || !check_position(cursor, position, source, err))
        return NULL;
    g_autoptr(rd_kafka_message_t) record = read_one(cursor, position, err);
    if (record && !is_upload(record, origin->upload_id)) {
        fail_gone(source, err);
        return NULL;
    }
    return g_steal_pointer(&record);
}

static bool fetch_manifest(struct td_origin_reader *reader, const char *text,
                           const struct td_limits *limits, int fd, struct td_error *err)
{
    struct td_manifest manifest;
    if (!td_manifest_parse(td_str(text), &manifest, err) ||
        !td_check_blob_size((uint64_t)manifest.size, limits, err))
        return false;
    struct td_cursor *chunks = cursor_of(reader, TD_TOPIC_CHUNKS, err);
    return chunks && td_blob_fetch(chunks, &manifest, fd, err);
}

static bool fetch_message(struct td_origin_reader *reader, const struct td_origin *origin, int fd,
                          struct td_error *err)
{
    g_autoptr(rd_kafka_message_t) record = td_origin_message(reader, origin, err);
    return record && td_spool_write(fd, td_bytes(record->payload, record->len), err);
}

GMappedFile *td_origin_fetch(struct td_origin_reader *reader, const struct td_origin *origin,
                             const char *spool_dir, const struct td_limits *limits,
                             struct td_error *err)
{
    int fd = td_spool_open(spool_dir, err);
    if (fd < 0)
        return NULL;
    const char *manifest = origin->manifest;
    bool ok = manifest ? fetch_manifest(reader, manifest, limits, fd, err)
                       : fetch_message(reader, origin, fd, err);
    GMappedFile *blob = ok ? td_spool_map(fd, err) : NULL;
    close(fd);
    return blob;
}

bool td_origin_check_chunks(struct td_origin_reader *reader, const struct td_manifest *manifest,
                            struct td_error *err)
{
    struct td_cursor *chunks = cursor_of(reader, TD_TOPIC_CHUNKS, err);
    return chunks && td_chunks_check(chunks, &manifest->chunks, err);
}
