#include "transport/kafka/chunks.h"

#include "base/spool.h"

#include <inttypes.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1,
    /* A chunk may take this many broker timeouts: it is much bigger than other answers. */
    TIMEOUTS_PER_CHUNK = 6,
};

static const char index_header[] = "index";

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

static bool send_chunk(struct td_producer *producer, const struct td_chunk_range *range,
                       struct td_bytes packed, struct td_error *err)
{
    g_autofree char *index = g_strdup_printf("%" PRId64, range->count);
    g_autoptr(rd_kafka_headers_t) headers = rd_kafka_headers_new(1);
    rd_kafka_header_add(headers, index_header, -1, index, -1);
    struct td_outgoing chunk = {TD_TOPIC_CHUNKS, range->partition, range->key, packed, headers};
    return td_producer_send(producer, &chunk, err);
}

bool td_chunks_send(struct td_producer *producer, struct td_bytes blob,
                    struct td_send_progress progress, struct td_chunk_range *range,
                    struct td_error *err)
{
    size_t capacity = ZSTD_compressBound(TD_CHUNK_SIZE);
    g_autofree uint8_t *packed = g_malloc(capacity);
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();

    range->count = 0;
    for (struct td_bytes rest = blob; rest.size; range->count++) {
        struct td_bytes piece = td_bytes_head(rest, TD_CHUNK_SIZE);
        size_t size =
            ZSTD_compressCCtx(zstd, packed, capacity, piece.data, piece.size, COMPRESSION_LEVEL);
        if (ZSTD_isError(size))
            return td_fail(err, TD_E_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(size));
        if (!send_chunk(producer, range, td_bytes(packed, size), err))
            return false;
        rest = td_bytes_skip(rest, piece.size);
        progress.report(progress.context, 1 - (double)rest.size / (double)blob.size);
    }

    struct td_delivery delivery;
    if (!td_producer_flush(producer, &delivery, err))
        return false;
    /* A broker may acknowledge a repeated batch without saying where the first copy lies. */
    if (delivery.first_offset < 0 || delivery.last_offset < 0)
        return td_fail(err, TD_E_KAFKA_UNAVAILABLE, "Kafka did not say where it put the chunks");
    range->first_offset = delivery.first_offset;
    range->last_offset = delivery.last_offset;
    return true;
}

struct assembly {
    const struct td_manifest *manifest;
    int fd;
    ZSTD_DCtx *zstd;
    uint8_t *buffer; /* of TD_CHUNK_SIZE bytes */
    int64_t next_index;
    int64_t written;
};

/* Other uploads' chunks lie between ours, and a producer's retry may repeat one. */
static bool is_next_chunk(const struct assembly *assembly, const rd_kafka_message_t *record)
{
    rd_kafka_headers_t *headers;
    const void *text;
    size_t size;
    int64_t index;
    return td_bytes_is(td_bytes(record->key, record->key_len), assembly->manifest->chunks.key) &&
           !rd_kafka_message_headers(record, &headers) &&
           !rd_kafka_header_get_last(headers, index_header, &text, &size) &&
           td_parse_int(td_bytes(text, size), &index) && index == assembly->next_index;
}

static bool append_chunk(struct assembly *assembly, const rd_kafka_message_t *chunk,
                         struct td_error *err)
{
    /* Unpacking in one call needs no window, caps the output and notices a cut frame. */
    size_t size = ZSTD_decompressDCtx(assembly->zstd, assembly->buffer, TD_CHUNK_SIZE,
                                      chunk->payload, chunk->len);
    if (ZSTD_isError(size))
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "chunk %" PRId64 " is not a zstd frame of at most %d bytes: %s",
                       assembly->next_index, TD_CHUNK_SIZE, ZSTD_getErrorName(size));
    if ((int64_t)size > assembly->manifest->size - assembly->written)
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "the chunks hold more than the manifest's %" PRId64 " bytes",
                       assembly->manifest->size);
    assembly->next_index++;
    assembly->written += (int64_t)size;
    return td_spool_write(assembly->fd, td_bytes(assembly->buffer, size), err);
}

/* Reads up to the last chunk, the range's end or the partition's, whichever comes first. */
static bool read_range(struct td_cursor *cursor, struct assembly *assembly, struct td_error *err)
{
    const struct td_chunk_range *range = &assembly->manifest->chunks;
    struct td_client *client = td_cursor_client(cursor);
    int silence_ms = 0;

    while (assembly->next_index < range->count) {
        if (!td_client_usable(client, err))
            return false;
        g_autoptr(rd_kafka_message_t) record = td_cursor_next(cursor);
        silence_ms = record ? 0 : silence_ms + TD_KAFKA_TICK_MS;
        if (silence_ms / TIMEOUTS_PER_CHUNK > client->config->timeout_ms)
            return td_client_fail(client, RD_KAFKA_RESP_ERR__TIMED_OUT, "read", TD_TOPIC_CHUNKS,
                                  err);
        if (!record)
            continue;
        if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF && record->offset > range->last_offset)
            break;
        /* If chunks expire under us, the retry finds that out from the watermarks. */
        if (record->err)
            return td_client_fail(client, record->err, "read", TD_TOPIC_CHUNKS, err);
        if (record->offset > range->last_offset)
            break;
        if (is_next_chunk(assembly, record) && !append_chunk(assembly, record, err))
            return false;
    }
    return true;
}

/* Reading a partition or an offset that is not there gives silence, not an error. */
bool td_chunks_check(struct td_cursor *cursor, const struct td_chunk_range *range,
                     struct td_error *err)
{
    int partitions;
    if (!td_client_partitions(td_cursor_client(cursor), TD_TOPIC_CHUNKS, &partitions, err))
        return false;
    if (range->partition >= partitions)
        return td_fail(err, TD_E_CHUNKS_MISSING, "the chunk topic has no partition %d",
                       range->partition);

    struct td_watermarks marks;
    if (!td_cursor_watermarks(cursor, range->partition, &marks, err))
        return false;
    if (range->first_offset < marks.low)
        return td_fail(err, TD_E_CHUNKS_EXPIRED,
                       "the chunks start at offset %" PRId64
                       ", but partition %d now starts at %" PRId64 "; upload the file again",
                       range->first_offset, range->partition, marks.low);
    if (range->last_offset >= marks.high)
        return td_fail(err, TD_E_CHUNKS_MISSING,
                       "the chunks end at offset %" PRId64
                       ", but partition %d ends before %" PRId64,
                       range->last_offset, range->partition, marks.high);
    return true;
}

/* A dead letter is final, so one answer is not enough for it. A broker may not yet know of a new
 * partition, and a new leader's end offset lags until its followers have reported. */
static bool await_range(struct td_cursor *cursor, const struct td_chunk_range *range,
                        struct td_error *err)
{
    struct td_client *client = td_cursor_client(cursor);
    int64_t deadline = td_client_deadline(client);
    enum td_code earlier = TD_OK;
    while (!td_chunks_check(cursor, range, err)) {
        if (td_error_class(err->code) != TD_REJECT)
            return false;
        /* What has expired never comes back, and a backlog of it should clear quickly. */
        if (err->code == earlier &&
            (earlier == TD_E_CHUNKS_EXPIRED || g_get_monotonic_time() > deadline))
            return false;
        earlier = err->code;
        td_log(&client->config->log, TD_LOG_DEBUG, "%s; asking again", err->message);
        g_usleep(TD_KAFKA_TICK_MS * G_TIME_SPAN_MILLISECOND);
        if (!td_client_usable(client, err))
            return false;
    }
    return true;
}

bool td_chunks_fetch(struct td_cursor *cursor, const struct td_manifest *manifest, int fd,
                     struct td_error *err)
{
    const struct td_chunk_range *range = &manifest->chunks;
    if (!await_range(cursor, range, err) || !td_spool_reserve(fd, manifest->size, err) ||
        !td_cursor_start(cursor, range->partition, range->first_offset, err))
        return false;

    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    g_autofree uint8_t *buffer = g_malloc(TD_CHUNK_SIZE);
    struct assembly assembly = {.manifest = manifest, .fd = fd, .zstd = zstd, .buffer = buffer};
    bool ok = read_range(cursor, &assembly, err);
    td_cursor_stop(cursor);
    if (!ok)
        return false;

    if (assembly.next_index < range->count)
        return td_fail(err, TD_E_CHUNKS_MISSING,
                       "chunk %" PRId64 " of %" PRId64 " is not in partition %d at offsets %" PRId64
                       " to %" PRId64,
                       assembly.next_index, range->count, range->partition, range->first_offset,
                       range->last_offset);
    if (assembly.written < manifest->size)
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "the chunks hold %" PRId64 " bytes, the manifest says %" PRId64,
                       assembly.written, manifest->size);
    return true;
}
