#include "transport/kafka/chunks.h"

#include "base/spool.h"
#include "transport/kafka/assembly.h"

#include <inttypes.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1,
    MAX_SENDINGS = 3,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)

static bool send_chunk(struct td_producer *producer, const struct td_chunk_range *range,
                       struct td_bytes packed, struct td_error *err)
{
    g_autofree char *index = g_strdup_printf("%" PRId64, range->count);
    g_autoptr(rd_kafka_headers_t) headers = rd_kafka_headers_new(1);
    rd_kafka_header_add(headers, TD_CHUNK_INDEX_HEADER, -1, index, -1);
    struct td_outgoing chunk = {TD_TOPIC_CHUNKS, range->partition, range->key, packed, headers};
    return td_producer_send(producer, &chunk, err);
}

/* Compresses and sends the next pieces, and counts them in the range. */
static bool send_pieces(struct td_producer *producer, struct td_source blob, size_t end,
                        struct td_send_progress progress, struct td_chunk_range *range,
                        struct td_error *err)
{
    size_t capacity = ZSTD_compressBound(TD_CHUNK_SIZE);
    g_autofree uint8_t *plain = g_malloc(TD_CHUNK_SIZE);
    g_autofree uint8_t *packed = g_malloc(capacity);
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();

    for (size_t done = (size_t)range->count * TD_CHUNK_SIZE; done < end; range->count++) {
        struct td_source piece = td_source_part(blob, done, TD_CHUNK_SIZE);
        if (!td_source_read(piece, plain, err))
            return false;
        size_t size =
            ZSTD_compressCCtx(zstd, packed, capacity, plain, piece.size, COMPRESSION_LEVEL);
        if (ZSTD_isError(size))
            return td_fail(err, TD_E_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(size));
        if (!send_chunk(producer, range, td_bytes(packed, size), err))
            return false;
        done += piece.size;
        if (progress.report)
            progress.report(progress.context, (double)done / (double)blob.size);
    }
    return true;
}

/* Where other records lie between the chunks, a list of their offsets lets a worker skip those. */
static bool list_offsets(struct td_chunk_range *range, const int64_t *after_first)
{
    int64_t span = range->last_offset - range->first_offset;
    if (span < range->count || span >= INT32_MAX || range->count > TD_MAX_LISTED_CHUNKS)
        return false;
    range->offsets[0] = 0;
    for (int64_t i = 1; i < range->count; i++) {
        int64_t distance = after_first[i - 1] - range->first_offset;
        if (distance <= range->offsets[i - 1] || distance > span)
            return false;
        range->offsets[i] = (int32_t)distance;
    }
    return true;
}

/* The first chunk travels alone. A broker takes any sequence number from a producer that is new
 * to the partition. So if it refused the first chunk, as while it sets up a new topic, and then
 * took the second, librdkafka would conclude that both had arrived (rd_kafka_dr_implicit_ack). */
static bool send_once(struct td_producer *producer, struct td_source blob,
                      struct td_send_progress progress, struct td_chunk_range *range,
                      struct td_error *err)
{
    struct td_delivery first, rest;
    range->count = 0;
    if (!send_pieces(producer, blob, TD_CHUNK_SIZE, progress, range, err) ||
        !td_producer_flush(producer, &first, err))
        return false;
    range->first_offset = first.offsets[0];
    if (!send_pieces(producer, blob, blob.size, progress, range, err) ||
        !td_producer_flush(producer, &rest, err))
        return false;
    range->last_offset = rest.offsets[range->count - 2];
    range->listed = list_offsets(range, rest.offsets);
    return true;
}

bool td_chunks_send(struct td_producer *producer, struct td_source blob,
                    struct td_send_progress progress, struct td_chunk_range *range,
                    struct td_error *err)
{
    g_assert(blob.size > TD_CHUNK_SIZE);
    /* A broker may acknowledge a repeated batch without saying where the first copy lies. */
    for (int sending = 0; sending < MAX_SENDINGS; sending++) {
        if (!send_once(producer, blob, progress, range, err))
            return false;
        if (range->first_offset >= 0 && range->last_offset > range->first_offset)
            return true;
    }
    return td_fail(err, TD_E_KAFKA_UNAVAILABLE, "Kafka did not say where it put the chunks");
}

/* Reading a partition or an offset that is not there gives silence, not an error. */
static bool check_range(struct td_cursor *cursor, const struct td_chunk_range *range,
                        int64_t *partition_end, struct td_error *err)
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
    *partition_end = marks.high;
    return true;
}

bool td_chunks_check(struct td_cursor *cursor, const struct td_chunk_range *range,
                     struct td_error *err)
{
    int64_t partition_end;
    return check_range(cursor, range, &partition_end, err);
}

/* A dead letter is final, so one answer is not enough for it. A broker may not yet know of a new
 * partition, and a new leader's end offset lags until its followers have reported. */
static bool await_range(struct td_cursor *cursor, const struct td_chunk_range *range,
                        int64_t *partition_end, struct td_error *err)
{
    struct td_client *client = td_cursor_client(cursor);
    int64_t deadline = td_client_deadline(client);
    enum td_code earlier = TD_OK;
    while (!check_range(cursor, range, partition_end, err)) {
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
    int64_t partition_end = 0;
    return await_range(cursor, &manifest->chunks, &partition_end, err) &&
           td_spool_reserve(fd, manifest->size, err) &&
           td_assemble(cursor, manifest, partition_end, fd, err);
}
