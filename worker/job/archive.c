#include "worker/job/archive.h"

#include "base/spool.h"
#include "transport/kafka/blob.h"

#include <inttypes.h>
#include <unistd.h>

/* Of a message in the upload topic. */
struct place {
    int64_t partition, offset;
};

void td_archive_close(struct td_archive *archive)
{
    for (int topic = 0; topic < TD_TOPIC_COUNT; topic++)
        td_cursor_close(archive->cursors[topic]);
    td_producer_close(archive->producer);
}

static struct td_cursor *cursor_of(struct td_archive *archive, enum td_topic topic,
                                   struct td_error *err)
{
    if (!archive->cursors[topic])
        archive->cursors[topic] = td_cursor_open(archive->kafka, topic, err);
    return archive->cursors[topic];
}

/* A worker writes TOPIC/PARTITION/OFFSET; `ingest` writes a file's name. */
static bool parse_source(const struct td_archive *archive, const char *source, struct place *place)
{
    g_autofree char *topic = g_strconcat(archive->kafka->topic_prefix, ".uploads/", NULL);
    struct td_bytes partition, offset;
    return source && g_str_has_prefix(source, topic) &&
           td_bytes_split(td_str(source + strlen(topic)), "/", &partition, &offset) &&
           td_parse_int(partition, &place->partition) && td_parse_int(offset, &place->offset) &&
           place->partition >= 0;
}

static bool fail_gone(const char *source, struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND, "message %s has expired from Kafka; only the file can help",
                   source);
}

/* Reading a partition or an offset that is not there gives silence, not an error. */
static bool check_place(struct td_cursor *cursor, struct place place, const char *source,
                        struct td_error *err)
{
    int partitions;
    struct td_watermarks marks;
    if (!td_client_partitions(td_cursor_client(cursor), TD_TOPIC_UPLOADS, &partitions, err))
        return false;
    if (place.partition >= partitions)
        return fail_gone(source, err);
    return td_cursor_watermarks(cursor, (int32_t)place.partition, &marks, err) &&
           ((place.offset >= marks.low && place.offset < marks.high) || fail_gone(source, err));
}

static rd_kafka_message_t *read_one(struct td_cursor *cursor, struct place place,
                                    struct td_error *err)
{
    if (!td_cursor_start(cursor, (int32_t)place.partition, place.offset, err))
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

static rd_kafka_message_t *read_message(struct td_archive *archive, const cJSON *origin,
                                        struct td_error *err)
{
    const char *source = td_json_text(origin, "source");
    struct place place;
    if (!parse_source(archive, source, &place)) {
        td_fail(err, TD_E_NOT_FOUND, "it came from %s, not through these topics; give the file",
                source ? source : "elsewhere");
        return NULL;
    }
    struct td_cursor *cursor = cursor_of(archive, TD_TOPIC_UPLOADS, err);
    if (!cursor || !check_place(cursor, place, source, err))
        return NULL;
    g_autoptr(rd_kafka_message_t) record = read_one(cursor, place, err);
    if (record && !is_upload(record, td_json_text(origin, "upload_id"))) {
        fail_gone(source, err);
        return NULL;
    }
    return g_steal_pointer(&record);
}

static bool fetch_manifest(struct td_archive *archive, const char *text,
                           const struct td_limits *limits, int fd, struct td_error *err)
{
    struct td_manifest manifest;
    if (!td_manifest_parse(td_str(text), &manifest, err) ||
        !td_check_blob_size((uint64_t)manifest.size, limits, err))
        return false;
    struct td_cursor *chunks = cursor_of(archive, TD_TOPIC_CHUNKS, err);
    return chunks && td_blob_fetch(chunks, &manifest, fd, err);
}

static bool fetch_message(struct td_archive *archive, const cJSON *origin, int fd,
                          struct td_error *err)
{
    g_autoptr(rd_kafka_message_t) record = read_message(archive, origin, err);
    return record && td_spool_write(fd, td_bytes(record->payload, record->len), err);
}

GMappedFile *td_archive_fetch(struct td_archive *archive, const cJSON *origin,
                              const char *spool_dir, const struct td_limits *limits,
                              struct td_error *err)
{
    int fd = td_spool_open(spool_dir, err);
    if (fd < 0)
        return NULL;
    const char *manifest = td_json_text(origin, "manifest");
    bool ok = manifest ? fetch_manifest(archive, manifest, limits, fd, err)
                       : fetch_message(archive, origin, fd, err);
    GMappedFile *blob = ok ? td_spool_map(fd, err) : NULL;
    close(fd);
    return blob;
}

/* Spares the caller a replay that is sure to be rejected. */
static bool check_chunks(struct td_archive *archive, const struct td_manifest *manifest,
                         struct td_error *err)
{
    struct td_cursor *chunks = cursor_of(archive, TD_TOPIC_CHUNKS, err);
    return chunks && td_chunks_check(chunks, &manifest->chunks, err);
}

/* Needs no message, since chunks and objects outlast theirs. */
static bool replay_manifest(struct td_replay *replay, struct td_archive *archive,
                            const cJSON *letter, const char *submission, struct td_error *err)
{
    const char *text = td_json_text(letter, "manifest");
    bool is_loaded = cJSON_IsTrue(cJSON_GetObjectItem(letter, "file_is_loaded"));
    struct td_manifest manifest;
    struct td_labels labels = {0};
    bool ok = td_manifest_parse(td_str(text), &manifest, err) &&
              (is_loaded || manifest.in_s3 || check_chunks(archive, &manifest, err)) &&
              td_labels_from_json(&labels, cJSON_GetObjectItem(letter, "labels"), err);
    if (ok) {
        replay->value = g_bytes_new(text, strlen(text));
        replay->headers = td_message_headers(submission, &manifest.sha256, &labels, true);
    }
    td_labels_clear(&labels);
    return ok;
}

/* With the headers as they were sent: the letter lacks those that could not be read, and holds
 * the measured digest, which would let a damaged file in. */
static bool replay_message(struct td_replay *replay, struct td_archive *archive,
                           const cJSON *letter, const char *submission, struct td_error *err)
{
    g_autoptr(rd_kafka_message_t) record = read_message(archive, letter, err);
    if (!record)
        return false;
    replay->value = g_bytes_new(record->payload, record->len);
    replay->headers = td_message_headers_again(record, submission);
    return replay->headers || td_fail(err, TD_E_BAD_MESSAGE, "its headers cannot be read");
}

static struct td_bytes value_of(const struct td_replay *replay)
{
    return td_bytes(g_bytes_get_data(replay->value, NULL), g_bytes_get_size(replay->value));
}

bool td_replay_prepare(struct td_replay *replay, struct td_archive *archive, const cJSON *letter,
                       struct td_error *err)
{
    *replay = (struct td_replay){0};
    g_autofree char *submission =
        g_strconcat("replay of ", td_json_text(letter, "upload_id"), NULL);
    bool ok = td_json_text(letter, "manifest")
                  ? replay_manifest(replay, archive, letter, submission, err)
                  : replay_message(replay, archive, letter, submission, err);
    if (ok)
        replay->id = td_upload_id_of(td_str(submission), value_of(replay));
    return ok;
}

bool td_replay_send(const struct td_replay *replay, struct td_archive *archive,
                    struct td_error *err)
{
    if (!archive->producer)
        archive->producer = td_producer_open(archive->kafka, err);
    struct td_outgoing message = {TD_TOPIC_UPLOADS, RD_KAFKA_PARTITION_UA, replay->id.text,
                                  value_of(replay), replay->headers};
    return archive->producer && td_producer_send(archive->producer, &message, err) &&
           td_producer_flush(archive->producer, NULL, err);
}

void td_replay_clear(struct td_replay *replay)
{
    g_clear_pointer(&replay->value, g_bytes_unref);
    g_clear_pointer(&replay->headers, rd_kafka_headers_destroy);
}
