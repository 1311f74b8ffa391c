#include "transport/kafka/assembly.h"

#include "base/spool.h"
#include "transport/kafka/chunk_cache.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

struct assembly {
    const struct td_manifest *manifest;
    struct td_cursor *cursor;
    struct td_chunk_cache *cache;
    int64_t partition_end;
    int fd;
    bool follows_list; /* it reads only the offsets that the manifest lists */

    ZSTD_DCtx *zstd;
    uint8_t *buffer;             /* of TD_CHUNK_SIZE bytes */
    struct td_chunk_claim claim; /* of the fetch in flight; without one, its count is 0 */
    int64_t record_size;         /* the mean in the last fetch; 0 before the first */
    int64_t next_index;
    int64_t written;
    bool asked_cache, used_cached_value;
};

/* Other uploads' chunks lie between ours, and a producer's retry may repeat one. */
static bool append_if_next(struct assembly *assembly, int64_t offset, int64_t index,
                           struct td_bytes packed, struct td_error *err)
{
    const struct td_chunk_range *range = &assembly->manifest->chunks;
    if (index != assembly->next_index || index >= range->count || offset > range->last_offset)
        return true;
    /* Unpacking in one call needs no window, caps the output and notices a cut frame. */
    size_t size = ZSTD_decompressDCtx(assembly->zstd, assembly->buffer, TD_CHUNK_SIZE, packed.data,
                                      packed.size);
    if (ZSTD_isError(size))
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "chunk %" PRId64 " is not a zstd frame of at most %d bytes: %s", index,
                       TD_CHUNK_SIZE, ZSTD_getErrorName(size));
    if ((int64_t)size > assembly->manifest->size - assembly->written)
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "the chunks hold more than the manifest's %" PRId64 " bytes",
                       assembly->manifest->size);
    assembly->next_index++;
    assembly->written += (int64_t)size;
    return td_spool_write(assembly->fd, td_bytes(assembly->buffer, size), err);
}

/* The next unbroken run of offsets, from `offset` on, that may hold chunks. It may be empty. */
static struct td_chunk_claim next_run(const struct assembly *assembly, int64_t offset)
{
    const struct td_chunk_range *range = &assembly->manifest->chunks;
    if (!assembly->follows_list || offset > range->last_offset)
        return (struct td_chunk_claim){range->partition, offset,
                                       MAX(range->last_offset - offset + 1, 0)};
    int64_t first = 0;
    while (range->first_offset + range->offsets[first] < offset)
        first++;
    int64_t end = first + 1;
    while (end < range->count && range->offsets[end] == range->offsets[end - 1] + 1)
        end++;
    return (struct td_chunk_claim){range->partition, range->first_offset + range->offsets[first],
                                   end - first};
}

/* Starts a fetch, unless the run's first record is known or another job is fetching it. A wide one
 * saves round trips, so it is used where little of it would be wasted. */
static bool start_fetch(struct assembly *assembly, struct td_chunk_claim run, struct td_error *err)
{
    int64_t width = MAX(TD_WIDE_FETCH_SIZE / MAX(assembly->record_size, 1), 1);
    int64_t available = CLAMP(assembly->partition_end - run.first, 1, width);
    struct td_chunk_claim *claim = &assembly->claim;
    *claim = run;
    claim->count = MIN(run.count, width);
    if (!td_chunk_cache_claim(assembly->cache, &assembly->manifest->chunks, claim))
        return true;
    bool wide = 4 * claim->count >= 3 * available;
    return td_cursor_request(assembly->cursor, run.partition, run.first,
                             wide ? TD_FETCH_WIDE : TD_FETCH_ONE_BATCH, err);
}

static void note_record_size(struct assembly *assembly, const GPtrArray *records)
{
    size_t total = 0;
    for (unsigned i = 0; i < records->len; i++)
        total += ((const rd_kafka_message_t *)records->pdata[i])->len;
    if (records->len)
        assembly->record_size = (int64_t)(total / records->len);
}

static bool finish_fetch(struct assembly *assembly, int64_t *offset, struct td_error *err)
{
    const struct td_chunk_range *range = &assembly->manifest->chunks;
    g_autoptr(GPtrArray) records = td_cursor_collect(assembly->cursor, offset, err);
    td_chunk_cache_release(assembly->cache, range, &assembly->claim, records);
    if (!records)
        return false;
    note_record_size(assembly, records);

    /* The next records travel while these are unpacked. */
    bool ok = start_fetch(assembly, next_run(assembly, *offset), err);
    for (unsigned i = 0; ok && i < records->len; i++) {
        const rd_kafka_message_t *record = records->pdata[i];
        ok = append_if_next(assembly, record->offset, td_chunk_index(record, range),
                            td_bytes(record->payload, record->len), err);
    }
    return ok;
}

static bool use_known(struct assembly *assembly, struct td_known_record record,
                      struct td_error *err)
{
    assembly->asked_cache = true;
    g_autoptr(GBytes) value = record.value;
    if (!value)
        return true;
    assembly->used_cached_value = true;
    return append_if_next(assembly, record.offset, record.index,
                          td_bytes(g_bytes_get_data(value, NULL), g_bytes_get_size(value)), err);
}

/* Deals with the records at the start of the run, or gets closer to that. */
static bool advance(struct assembly *assembly, struct td_chunk_claim run, int64_t *offset,
                    struct td_error *err)
{
    if (assembly->claim.count)
        return finish_fetch(assembly, offset, err);
    td_chunk_cache_wait(assembly->cache, run.partition, run.first);
    struct td_known_record record;
    if (!td_chunk_cache_take(assembly->cache, &assembly->manifest->chunks, run.first, &record))
        return start_fetch(assembly, run, err);
    *offset = record.offset + 1;
    return use_known(assembly, record, err);
}

static bool check_complete(const struct assembly *assembly, struct td_error *err)
{
    const struct td_chunk_range *range = &assembly->manifest->chunks;
    if (assembly->next_index < range->count)
        return td_fail(err, TD_E_CHUNKS_MISSING,
                       "chunk %" PRId64 " of %" PRId64 " is not in partition %d at offsets %" PRId64
                       " to %" PRId64,
                       assembly->next_index, range->count, range->partition, range->first_offset,
                       range->last_offset);
    if (assembly->written < assembly->manifest->size)
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "the chunks hold %" PRId64 " bytes, the manifest says %" PRId64,
                       assembly->written, assembly->manifest->size);
    return true;
}

/* Reads up to the last chunk or the range's end, whichever comes first. */
static bool read_range(struct assembly *assembly, struct td_error *err)
{
    const struct td_chunk_range *range = &assembly->manifest->chunks;
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    g_autofree uint8_t *buffer = g_malloc(TD_CHUNK_SIZE);
    assembly->zstd = zstd;
    assembly->buffer = buffer;

    bool ok = true;
    int64_t offset = range->first_offset;
    while (ok && assembly->next_index < range->count && offset <= range->last_offset)
        ok = td_client_usable(td_cursor_client(assembly->cursor), err) &&
             advance(assembly, next_run(assembly, offset), &offset, err);
    td_cursor_stop(assembly->cursor);
    td_chunk_cache_release(assembly->cache, range, &assembly->claim, NULL);
    return ok && check_complete(assembly, err);
}

/* From the broker alone, and at every offset of the range. */
static bool read_afresh(struct assembly assembly, struct td_error *err)
{
    assembly.cache = td_chunk_cache_new(NULL);
    bool ok = read_range(&assembly, err);
    td_chunk_cache_free(assembly.cache);
    return ok;
}

static bool check_digest(const struct assembly *assembly, struct td_error *err)
{
    g_autoptr(GMappedFile) file = td_spool_map(assembly->fd, err);
    if (!file)
        return false;
    struct td_sha256 actual = td_sha256_of(td_mapped_bytes(file));
    return g_str_equal(actual.hex, assembly->manifest->sha256.hex) ||
           td_fail(err, TD_E_BAD_MESSAGE, "the chunks have another SHA-256 than the manifest");
}

bool td_assemble(struct td_cursor *cursor, const struct td_manifest *manifest,
                 int64_t partition_end, int fd, struct td_error *err)
{
    const struct assembly blank = {
        .manifest = manifest, .cursor = cursor, .partition_end = partition_end, .fd = fd};
    struct assembly quick = blank;
    quick.follows_list = manifest->chunks.listed;
    struct td_chunk_cache *shared = td_cursor_client(cursor)->config->chunk_cache;
    quick.cache = shared ? shared : td_chunk_cache_new(NULL);
    bool ok = read_range(&quick, err) && (!quick.used_cached_value || check_digest(&quick, err));
    if (!shared)
        td_chunk_cache_free(quick.cache);
    if (ok || td_error_class(err->code) != TD_REJECT || !(quick.asked_cache || quick.follows_list))
        return ok;

    /* A rejection is final, so it must not rest on the cache or on the manifest's list. */
    if (shared)
        td_chunk_cache_forget(shared, &manifest->chunks);
    if (lseek(fd, 0, SEEK_SET) != 0)
        return td_fail(err, TD_E_SYSTEM, "cannot rewind the spool file: %s", g_strerror(errno));
    return read_afresh(blank, err);
}
