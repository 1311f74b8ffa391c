#include "codec/formats/wrappers/unwrap.h"

#include "base/files/wrappers/unpack.h"
#include "base/spool.h"

#define IF_SEVERAL_FILES "upload them one by one, with the same --run"

static bool check_growth(void *trace, uint64_t packed, uint64_t unpacked, struct td_error *err)
{
    return td_trace_check_expansion(trace, packed, unpacked, err) && td_trace_check(trace, 0, err);
}

/* Lists the companions in the trace, and gives the other file; no value if there is none. */
static struct td_bytes sort_members(struct td_trace *trace, const GArray *members)
{
    struct td_bytes main = TD_NO_BYTES;
    for (guint i = 0; i < members->len; i++) {
        const struct td_member *member = &g_array_index(members, struct td_member, i);
        struct td_companion companion = td_companion_named(td_str(member->name));
        companion.bytes = td_bytes_head(td_bytes_skip(trace->file, member->offset), member->size);
        if (companion.kind == TD_NO_COMPANION)
            main = companion.bytes;
        else
            TD_VEC_PUSH(trace->heap, &trace->companions) = companion;
    }
    return main;
}

static bool all_companions_used(const struct td_trace *trace)
{
    TD_VEC_EACH(companion, &trace->companions)
        if (!companion->is_used)
            return false;
    return true;
}

static bool decode_members(struct td_trace *trace, const GArray *members, td_file_decoder *decode,
                           struct td_error *err)
{
    size_t outer_count = trace->companions.count; /* a section of a trace can be an archive too */
    struct td_bytes main = sort_members(trace, members);
    if (main.size && !decode(trace, main, err))
        return false;
    bool all_read = main.size && all_companions_used(trace);
    trace->companions.count = outer_count;
    return all_read ||
           td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "the archive holds several files that are not one recording; " IF_SEVERAL_FILES);
}

/* Offsets and progress count in the content while it is decoded. */
static bool decode_content(struct td_trace *trace, struct td_bytes content, const GArray *members,
                           td_file_decoder *decode, struct td_error *err)
{
    struct td_bytes outer = trace->file;
    uint64_t outer_done = trace->bytes_done;
    trace->file = content;
    trace->bytes_done = 0;
    bool ok =
        members->len ? decode_members(trace, members, decode, err) : decode(trace, content, err);
    trace->file = outer;
    trace->bytes_done = outer_done;
    return ok;
}

bool td_unwrap(struct td_trace *trace, struct td_bytes file, td_file_decoder *decode,
               struct td_error *err)
{
    uint64_t skipped = 0;
    g_autoptr(GArray) members = td_members_new();
    const struct td_unpack_options options = {.spool_dir = trace->options->spool_dir,
                                              .check = check_growth,
                                              .context = trace,
                                              .skipped_bytes = &skipped,
                                              .is_companion = td_is_companion,
                                              .members = members,
                                              .if_several_files = IF_SEVERAL_FILES};
    g_autoptr(GMappedFile) content = NULL;
    if (!td_unpack_wrappers(file, &options, &content, err))
        return false;
    td_tally_add(&trace->tally, TD_Q_SKIPPED_BYTES, td_str("after the compressed data"), skipped);
    return content ? decode_content(trace, td_mapped_bytes(content), members, decode, err)
                   : decode(trace, file, err);
}
