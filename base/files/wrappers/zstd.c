#include "base/files/wrappers/wrapper.h"

#include <glib.h>
#include <zstd.h>

static bool is_zstd(struct td_bytes file)
{
    /* pzstd starts with a skippable frame. */
    return td_bytes_starts(file, "\x28\xb5\x2f\xfd") || td_bytes_starts(file, "\x50\x2a\x4d\x18");
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

static bool expand_zstd(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    g_autoptr(ZSTD_DCtx) decoder = ZSTD_createDCtx();
    g_assert(decoder);
    ZSTD_inBuffer in = {file.data, file.size, 0};
    for (;;) {
        ZSTD_outBuffer piece = {out->buffer, TD_EXPANSION_STEP, 0};
        size_t status = ZSTD_decompressStream(decoder, &piece, &in);
        if (ZSTD_isError(status))
            return td_fail(err, TD_E_MALFORMED, "%s near byte %zu", ZSTD_getErrorName(status),
                           in.pos);
        if (!td_expansion_add(out, piece.pos, in.pos, err))
            return false;
        struct td_bytes rest = td_bytes_skip(file, in.pos);
        if (!status && !is_zstd(rest) && td_expansion_skip_tail(out, rest))
            return true;
        if (in.pos == in.size && piece.pos < piece.size)
            return td_fail(err, TD_E_TRUNCATED, "it ends early, after %zu bytes", in.pos);
    }
}

const struct td_wrapper td_zstd_wrapper = {"zstd", ".zst", is_zstd, expand_zstd};
