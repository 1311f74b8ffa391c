#include "codec/formats/perf/zstd_stream.h"

#include <glib.h>
#include <inttypes.h>
#include <zstd.h>

enum {
    BUFFER_SIZE = 256 << 10, /* a record has less than 64 KiB */
};

struct td_perf_zstd td_perf_zstd_make(struct td_trace *trace, bool big_endian)
{
    return (struct td_perf_zstd){.trace = trace, .unpacked = {.big_endian = big_endian}};
}

void td_perf_zstd_close(struct td_perf_zstd *zstd)
{
    ZSTD_freeDCtx(zstd->decoder);
    td_heap_release(zstd->trace->heap, zstd->buffer);
}

void td_perf_zstd_feed(struct td_perf_zstd *zstd, struct td_bytes packed)
{
    if (!zstd->decoder) {
        zstd->decoder = ZSTD_createDCtx();
        g_assert(zstd->decoder);
        zstd->buffer = td_heap_zeroed(zstd->trace->heap, BUFFER_SIZE);
        zstd->unpacked.at = zstd->buffer;
    }
    zstd->packed = td_reader(packed);
    zstd->busy = packed.size;
}

static bool fail_damaged(const struct td_perf_zstd *zstd, const char *cause, struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED,
                   "the compressed perf records near byte %" PRIu64 " are damaged: %s",
                   td_trace_offset(zstd->trace, zstd->packed.at), cause);
}

bool td_perf_zstd_unpack(struct td_perf_zstd *zstd, struct td_error *err)
{
    size_t kept = zstd->unpacked.left;
    if (kept == BUFFER_SIZE)
        return fail_damaged(zstd, "one is too long", err);
    if (zstd->unpacked.at != zstd->buffer)
        memmove(zstd->buffer, zstd->unpacked.at, kept);

    ZSTD_outBuffer out = {zstd->buffer, BUFFER_SIZE, kept};
    ZSTD_inBuffer in = {zstd->packed.at, zstd->packed.left, 0};
    size_t status = ZSTD_decompressStream(zstd->decoder, &out, &in);
    if (ZSTD_isError(status))
        return fail_damaged(zstd, ZSTD_getErrorName(status), err);
    td_read_bytes(&zstd->packed, in.pos);
    zstd->unpacked.at = zstd->buffer;
    zstd->unpacked.left = out.pos;
    zstd->total_unpacked += out.pos - kept;
    zstd->busy = out.pos > kept || zstd->packed.left;
    zstd->decoder_size = ZSTD_sizeof_DCtx(zstd->decoder);

    /* A thread's stack hardly changes from one sample to the next, so honest copies shrink a
     * thousandfold. None is kept, and only their size is limited. */
    return td_trace_check_memory(zstd->trace, zstd->decoder_size, err) &&
           td_check_blob_size(zstd->total_unpacked, &zstd->trace->options->limits, err) &&
           td_trace_check_expansion(zstd->trace, td_trace_offset(zstd->trace, zstd->packed.at),
                                    zstd->total_unpacked - zstd->stack_bytes, err) &&
           zstd->busy;
}
