#include "codec/formats/wrappers/unwrap.h"

#include "base/files/wrappers/unpack.h"
#include "base/spool.h"

static bool check_growth(void *trace, uint64_t packed, uint64_t unpacked, struct td_error *err)
{
    return td_trace_check_expansion(trace, packed, unpacked, err) && td_trace_check(trace, 0, err);
}

/* Offsets and progress count in the content while it is decoded. */
static bool decode_content(struct td_trace *trace, struct td_bytes content, td_file_decoder *decode,
                           struct td_error *err)
{
    struct td_bytes outer = trace->file;
    uint64_t outer_done = trace->bytes_done;
    trace->file = content;
    trace->bytes_done = 0;
    bool ok = decode(trace, content, err);
    trace->file = outer;
    trace->bytes_done = outer_done;
    return ok;
}

bool td_unwrap(struct td_trace *trace, struct td_bytes file, td_file_decoder *decode,
               struct td_error *err)
{
    uint64_t skipped = 0;
    const struct td_unpack_options options = {.spool_dir = trace->options->spool_dir,
                                              .check = check_growth,
                                              .context = trace,
                                              .skipped_bytes = &skipped,
                                              .if_several_files =
                                                  "upload them one by one, with the same --run"};
    g_autoptr(GMappedFile) content = NULL;
    if (!td_unpack_wrappers(file, &options, &content, err))
        return false;
    td_tally_add(&trace->tally, TD_Q_SKIPPED_BYTES, td_str("after the compressed data"), skipped);
    return content ? decode_content(trace, td_mapped_bytes(content), decode, err)
                   : decode(trace, file, err);
}
