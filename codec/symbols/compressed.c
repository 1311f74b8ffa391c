#include "codec/symbols/compressed.h"

#include <glib.h>
#include <inttypes.h>
#include <lzma.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack */
    PIECE_SIZE = 256 << 10,
    MAX_XZ_CONTENT = 256 << 20,
};

struct expansion {
    struct td_binary_sink sink;
    uint64_t left; /* of the claimed size */
    uint8_t *piece;
};

static bool fail_damaged(struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED, "it does not uncompress to the size that it claims");
}

static bool pass_on(struct expansion *expansion, size_t size, struct td_error *err)
{
    if (size > expansion->left)
        return fail_damaged(err);
    expansion->left -= size;
    return expansion->sink.write(expansion->sink.context, td_bytes(expansion->piece, size), err);
}

static bool expand_zlib(struct expansion *expansion, struct td_bytes input, struct td_error *err)
{
    z_stream stream = {.next_in = input.data};
    int status = inflateInit(&stream);
    bool ok = true;
    while (ok && status == Z_OK) {
        stream.avail_in = (uInt)MIN(input.size - stream.total_in, UINT_MAX);
        stream.next_out = expansion->piece;
        stream.avail_out = PIECE_SIZE;
        status = inflate(&stream, Z_NO_FLUSH);
        ok = pass_on(expansion, PIECE_SIZE - stream.avail_out, err);
    }
    inflateEnd(&stream);
    return ok && (status == Z_STREAM_END || fail_damaged(err));
}

/* Linkers that compress in parallel write several frames. */
static bool expand_zstd(struct expansion *expansion, struct td_bytes input, struct td_error *err)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    if (!stream)
        return td_fail(err, TD_E_SYSTEM, "cannot start zstd");
    ZSTD_inBuffer in = {input.data, input.size, 0};
    bool ok = true;
    for (size_t pending = 1; ok && (pending || in.pos < in.size);) {
        ZSTD_outBuffer out = {expansion->piece, PIECE_SIZE, 0};
        pending = ZSTD_decompressStream(stream, &out, &in);
        bool is_cut = pending && in.pos == in.size && out.pos < out.size;
        ok = ZSTD_isError(pending) || is_cut ? fail_damaged(err) : pass_on(expansion, out.pos, err);
    }
    ZSTD_freeDCtx(stream);
    return ok;
}

bool td_section_expand(const struct td_section *section, struct td_binary_sink sink,
                       struct td_error *err)
{
    if (!section->compression)
        return sink.write(sink.context, section->bytes, err);
    if (section->compression != ELFCOMPRESS_ZLIB && section->compression != COMPRESSED_BY_ZSTD)
        return td_fail(err, TD_E_MALFORMED,
                       "its compression, %" PRIu32 ", is neither zlib nor zstd",
                       section->compression);
    g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);
    struct expansion expansion = {sink, section->size, piece};
    return (section->compression == ELFCOMPRESS_ZLIB ? expand_zlib : expand_zstd)(
               &expansion, section->bytes, err) &&
           (!expansion.left || fail_damaged(err));
}

bool td_xz_expand(struct td_bytes stream, struct td_heap *heap, struct td_bytes *content,
                  struct td_error *err)
{
    lzma_stream xz = {.next_in = stream.data, .avail_in = stream.size};
    lzma_ret status = lzma_stream_decoder(&xz, td_heap_left(heap), 0);
    TD_VEC(uint8_t) out = {0};
    while (status == LZMA_OK && out.count < MAX_XZ_CONTENT && !td_heap_exceeded(heap, out.count)) {
        TD_VEC_RESERVE(heap, &out, out.count + PIECE_SIZE);
        xz.next_out = out.items + out.count;
        xz.avail_out = PIECE_SIZE;
        status = lzma_code(&xz, LZMA_FINISH);
        out.count = xz.total_out;
    }
    lzma_end(&xz);
    *content = td_bytes(out.items, out.count);
    if (status == LZMA_OK || status == LZMA_MEMLIMIT_ERROR)
        return td_fail(err, TD_E_TOO_LARGE,
                       "it holds more than %d MiB, or than --max-memory allows",
                       MAX_XZ_CONTENT >> 20);
    return status == LZMA_STREAM_END || td_fail(err, TD_E_MALFORMED, "it is no whole xz stream");
}
