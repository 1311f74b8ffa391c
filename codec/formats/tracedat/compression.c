#include "codec/formats/tracedat/file.h"

#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>

bool td_dat_check_compression(const struct td_dat *dat, struct td_error *err)
{
    return td_bytes_is(dat->compression, "none") || td_bytes_is(dat->compression, "zstd") ||
           td_bytes_is(dat->compression, "zlib") ||
           td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "the trace-cmd file is compressed with neither zstd nor zlib");
}

static bool decompress(struct td_bytes compression, struct td_bytes packed, uint8_t *to,
                       size_t size)
{
    if (td_bytes_is(compression, "zstd"))
        return ZSTD_decompress(to, size, packed.data, packed.size) == size;
    uLongf written = size;
    return uncompress(to, &written, packed.data, packed.size) == Z_OK && written == size;
}

bool td_dat_unpack(struct td_dat *dat, struct td_reader *in, struct td_arena *arena,
                   struct td_bytes *out, struct td_error *err)
{
    uint64_t offset = td_trace_offset(dat->trace, in->at);
    uint32_t packed_size = td_read_u32(in), size = td_read_u32(in);
    struct td_bytes packed = td_read_bytes(in, packed_size);
    if (!in->failed) {
        dat->unpacked_size += size;
        if (!td_trace_check_expansion(dat->trace, dat->file.left, dat->unpacked_size, err) ||
            !td_trace_check_memory(dat->trace, size, err))
            return false;
        uint8_t *to = td_arena_alloc(arena, size);
        *out = td_bytes(to, size);
        if (!size || decompress(dat->compression, packed, to, size))
            return true;
    }
    return td_fail(err, TD_E_MALFORMED,
                   "the compressed block at byte %" PRIu64 " of the trace-cmd file is damaged",
                   offset);
}
