#include "codec/formats/perfetto/packets/file.h"

#include "base/files/wrappers/wrapper.h"
#include "base/spool.h"
#include "codec/formats/perfetto/packets/framing.h"

#include <inttypes.h>

/* What a look at every packet's header finds. */
struct contents {
    struct td_bytes packets; /* the whole ones */
    bool has_compressed, has_host;
    uint32_t first_guest;
};

static const struct td_wrapper *compression_of(uint32_t kind)
{
    if (kind == TD_PACKET_COMPRESSED_PACKETS)
        return &td_zlib_wrapper;
    return kind == TD_PACKET_ZSTD_COMPRESSED_PACKETS ? &td_zstd_wrapper : NULL;
}

static bool note_packet(const struct td_trace *trace, const uint8_t *start,
                        const struct td_packet_header *header, struct contents *contents,
                        struct td_error *err)
{
    if (!td_trace_check_record(trace, "packet", start, header->whole.size, err))
        return false;
    contents->has_compressed |= compression_of(header->kind) != NULL;
    contents->has_host |= !header->machine && header->kind != TD_PACKET_SYNCHRONIZATION_MARKER;
    if (!contents->first_guest)
        contents->first_guest = header->machine;
    return true;
}

/* Adds `part`, which follows the packets so far. It stops where the part is cut off. */
static bool scan(struct td_trace *trace, struct td_bytes part, struct contents *contents,
                 struct td_error *err)
{
    const uint8_t *checked = part.data;
    for (struct td_reader in = td_reader(part); in.left;) {
        struct td_bytes rest = td_reader_rest(&in);
        struct td_packet_header header;
        if (!td_framing_next(&in, &header))
            return td_framing_is_cut(rest) || td_framing_fail(trace, rest.data, err);
        if (!note_packet(trace, rest.data, &header, contents, err) ||
            !td_framing_check(trace, in.at, &checked, err))
            return false;
        contents->packets.size += rest.size - in.left;
    }
    return true;
}

struct expansion {
    struct td_trace *trace;
    uint64_t consumed;     /* of the file, with the packet at hand */
    TD_VEC(uint64_t) ends; /* of what each compressed packet held, in the content */
};

/* The wrappers know only how far they are in one packet. */
static bool check_growth(void *context, G_GNUC_UNUSED uint64_t in_packet, uint64_t expanded,
                         struct td_error *err)
{
    struct expansion *expansion = context;
    return td_trace_check_expansion(expansion->trace, expansion->consumed, expanded, err) &&
           td_trace_check(expansion->trace, 0, err);
}

static bool copy(struct td_bytes bytes, struct td_expansion *out, struct td_error *err)
{
    for (; bytes.size; bytes = td_bytes_skip(bytes, MIN(bytes.size, TD_EXPANSION_STEP))) {
        size_t size = MIN(bytes.size, TD_EXPANSION_STEP);
        memcpy(out->buffer, bytes.data, size);
        if (!td_expansion_add(out, size, 0, err))
            return false;
    }
    return true;
}

static bool expand_packets(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    struct expansion *expansion = out->options->context;
    struct td_trace *trace = expansion->trace;
    const uint8_t *uncopied = file.data, *start = file.data;
    struct td_reader in = td_reader(file);
    for (struct td_packet_header header; td_framing_next(&in, &header); start = in.at) {
        const struct td_wrapper *compression = compression_of(header.kind);
        expansion->consumed = file.size - in.left;
        if (!compression)
            continue;
        if (!copy(td_bytes(uncopied, (size_t)(start - uncopied)), out, err))
            return false;
        if (!compression->expand(header.body, out, err)) {
            if (err->code == TD_E_TRUNCATED) /* the packet is whole, so nothing was cut off */
                err->code = TD_E_MALFORMED;
            return td_fail_within(err, "the packet at byte %" PRIu64,
                                  td_trace_offset(trace, start));
        }
        TD_VEC_PUSH(trace->heap, &expansion->ends) = out->size;
        uncopied = in.at;
    }
    TD_VEC_PUSH(trace->heap, &expansion->ends) = out->size + (uint64_t)(start - uncopied);
    return copy(td_bytes(uncopied, (size_t)(start - uncopied)), out, err);
}

/* Part by part, or a packet that one of them cuts short would swallow the start of the next. */
static bool scan_expanded(const struct expansion *expansion, struct contents *contents,
                          struct td_error *err)
{
    struct td_trace *trace = expansion->trace;
    *contents = (struct contents){.packets = td_bytes_head(trace->file, 0)};
    TD_VEC_EACH(end, &expansion->ends) {
        struct td_bytes part =
            td_bytes_skip(td_bytes_head(trace->file, *end), contents->packets.size);
        if (!scan(trace, part, contents, err))
            return false;
        if (contents->packets.size != *end)
            return td_framing_fail(trace, trace->file.data + contents->packets.size, err);
    }
    return !contents->has_compressed ||
           td_fail(err, TD_E_MALFORMED, "compressed packets hold compressed packets");
}

/* A file that has only a guest's packets is that guest's trace. */
static bool read_contents(struct td_trace *trace, const struct contents *contents,
                          td_packet_reader *read, struct td_error *err)
{
    uint32_t machine = contents->has_host ? 0 : contents->first_guest;
    struct td_packets *packets = td_packets_index(trace, contents->packets, machine, err);
    return packets && read(trace, packets, err);
}

static bool read_compressed(struct td_trace *trace, struct td_bytes packets, td_packet_reader *read,
                            struct td_error *err)
{
    static const struct td_wrapper wrapper = {.name = "Perfetto", .expand = expand_packets};
    struct expansion expansion = {.trace = trace};
    const struct td_unpack_options options = {
        .spool_dir = trace->options->spool_dir, .check = check_growth, .context = &expansion};
    g_autoptr(GMappedFile) content = td_wrapper_expand(&wrapper, packets, &options, err);
    if (!content)
        return false;

    struct td_bytes outer = trace->file, inner = td_mapped_bytes(content);
    trace->file = inner.size ? inner : td_bytes_head(outer, 0);
    struct contents contents;
    bool ok =
        scan_expanded(&expansion, &contents, err) && read_contents(trace, &contents, read, err);
    trace->file = outer;
    return ok || td_fail_within(err, "once expanded");
}

bool td_perfetto_file_read(struct td_trace *trace, struct td_bytes file, td_packet_reader *read,
                           struct td_error *err)
{
    struct contents contents = {.packets = td_bytes_head(file, 0)};
    if (!scan(trace, file, &contents, err))
        return false;
    size_t left_over = file.size - contents.packets.size;
    trace->summary->unfinished |= left_over > 0;
    td_trace_count(trace, TD_Q_SKIPPED_BYTES, "after the last whole packet", left_over);
    return contents.has_compressed ? read_compressed(trace, contents.packets, read, err)
                                   : read_contents(trace, &contents, read, err);
}
