#include "codec/formats/perf/header.h"

#include <glib.h>
#include <inttypes.h>

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    SMALLEST_ATTR_SIZE = 64,
};

struct section {
    uint64_t offset, size;
};

struct parser {
    struct td_trace *trace;
    struct td_reader file;
    struct td_perf_header *header;
    struct td_error *err;
};

bool td_perf_fail_feature(const struct td_trace *trace, const struct td_perf_header *header,
                          enum td_perf_feature feature, struct td_error *err)
{
    const struct td_reader *body = &header->features[feature];
    return td_fail(err, TD_E_MALFORMED,
                   "perf.data feature %d at byte %" PRIu64 " claims more than its %zu bytes",
                   feature, td_trace_offset(trace, body->at), body->left);
}

static struct section read_section(struct td_reader *in)
{
    uint64_t offset = td_read_u64(in);
    return (struct section){offset, td_read_u64(in)};
}

static bool open_section(const struct parser *parser, struct section section, const char *what,
                         struct td_reader *out)
{
    *out = td_reader_at(parser->file, section.size ? section.offset : 0, section.size);
    if (!out->failed)
        return true;
    return td_fail(parser->err, TD_E_TRUNCATED,
                   "the perf.data has %zu bytes, but its %s needs %" PRIu64 " from byte %" PRIu64,
                   parser->file.left, what, section.size, section.offset);
}

/* In the order that a little-endian compiler gives them. */
static uint64_t read_flags(struct td_reader *in)
{
    uint64_t stored = td_read_u64(in), flags = 0;
    for (unsigned bit = 0, width = 0; bit < 64; bit += width) {
        width = bit == TD_PERF_PRECISION_SHIFT ? 2 : 1;
        flags |= td_perf_bit_field(stored, in->big_endian, bit, width) << bit;
    }
    return flags;
}

/* Older recorders write shorter attrs. The reader gives zeros for the fields that they lack. */
static struct td_perf_event read_attr(struct td_reader in)
{
    struct td_perf_event event = {0};
    event.type = td_read_u32(&in);
    td_read_u32(&in); /* size */
    event.config = td_read_u64(&in);
    event.period = td_read_u64(&in);
    event.sample_type = td_read_u64(&in);
    event.read_format = td_read_u64(&in);
    uint64_t flags = read_flags(&in);
    td_read_bytes(&in, 24); /* wake-up and breakpoint settings */
    event.branch_sample_type = td_read_u64(&in);
    event.user_registers = td_read_u64(&in);
    event.user_stack_size = td_read_u32(&in);
    int32_t clock_id = (int32_t)td_read_u32(&in);
    event.interrupt_registers = td_read_u64(&in);

    event.flags = flags;
    event.clock_id = clock_id;
    event.inherit = flags & TD_PERF_INHERIT;
    event.sample_id_all = flags & TD_PERF_SAMPLE_ID_ALL;
    event.clock = flags & TD_PERF_OWN_CLOCK ? td_clock_from_linux_id(clock_id) : TD_CLOCK_UNKNOWN;
    return event;
}

void td_perf_add_event(struct td_trace *trace, struct td_perf_header *header, struct td_reader attr,
                       struct td_reader ids)
{
    while (ids.left >= sizeof(uint64_t) && !td_heap_exceeded(trace->heap, 0))
        *(size_t *)td_map_put(&header->event_of_id, td_read_u64(&ids), 0) = header->events.count;
    TD_VEC_PUSH(trace->heap, &header->events) = read_attr(attr);
}

static bool read_events(const struct parser *parser, struct section table, uint64_t entry_size)
{
    struct td_perf_header *header = parser->header;
    if (entry_size < SMALLEST_ATTR_SIZE + SECTION_SIZE || !table.size || table.size % entry_size)
        return td_fail(parser->err, TD_E_MALFORMED,
                       "the perf.data's event table of %" PRIu64
                       " bytes cannot hold entries of %" PRIu64,
                       table.size, entry_size);
    struct td_reader entries, ids;
    if (!open_section(parser, table, "event table", &entries))
        return false;

    uint64_t id_bytes = 0;
    while (entries.left) {
        struct td_reader attr = td_read_part(&entries, entry_size - SECTION_SIZE);
        if (!open_section(parser, read_section(&entries), "list of event ids", &ids))
            return false;
        /* Lists that share their bytes would make the work quadratic. */
        if ((id_bytes += ids.left) > parser->file.left)
            return td_fail(parser->err, TD_E_MALFORMED, "the perf.data's event id lists overlap");
        td_perf_add_event(parser->trace, header, attr, ids);
        if (!td_trace_check_memory(parser->trace, 0, parser->err))
            return false;
    }
    return true;
}

static bool has_feature(const uint64_t *bitmap, unsigned feature)
{
    return bitmap[feature / 64] >> (feature % 64) & 1;
}

/* The bitmap is made of the producer's longs, so a big-endian one of 32 bits swaps the halves of
 * our words. Linux perf always stores the host's name, which gives that away. */
static void read_bitmap(struct td_reader *in, uint64_t *bitmap)
{
    for (size_t i = 0; i < TD_PERF_FEATURE_COUNT / 64; i++)
        bitmap[i] = td_read_u64(in);
    if (!in->big_endian || has_feature(bitmap, TD_PERF_HOSTNAME) ||
        !has_feature(bitmap, TD_PERF_HOSTNAME + 32))
        return;
    for (size_t i = 0; i < TD_PERF_FEATURE_COUNT / 64; i++)
        bitmap[i] = bitmap[i] << 32 | bitmap[i] >> 32;
}

/* -1 if there is none. */
static int last_feature(const uint64_t *bitmap)
{
    int feature = TD_PERF_FEATURE_COUNT - 1;
    while (feature >= 0 && !has_feature(bitmap, (unsigned)feature))
        feature--;
    return feature;
}

static bool read_features(const struct parser *parser, const uint64_t *bitmap, uint64_t index_at)
{
    for (unsigned feature = 0; feature < TD_PERF_FEATURE_COUNT; feature++) {
        if (!has_feature(bitmap, feature))
            continue;
        struct td_reader entry;
        if (!open_section(parser, (struct section){index_at, SECTION_SIZE}, "feature index",
                          &entry) ||
            !open_section(parser, read_section(&entry), "feature section",
                          &parser->header->features[feature]))
            return false;
        index_at += SECTION_SIZE;
    }
    return true;
}

/* The data's size is written last, so a killed recorder leaves 0. So does a finished recording
 * without records, but there the feature index follows, and starts with an offset. A record's
 * header, read as one, is at least 2^51, or 2^32 if big-endian. */
static bool was_killed(struct td_reader file, struct section data, const uint64_t *bitmap)
{
    if (data.size)
        return false;
    struct td_reader next = td_reader_at(file, data.offset, sizeof(uint64_t));
    uint64_t offset = td_read_u64(&next);
    return last_feature(bitmap) < 0 || offset == 0 || offset >> (file.big_endian ? 32 : 51);
}

static enum td_perf_dialect dialect_of(const struct td_perf_header *header, const uint64_t *bitmap)
{
    int last = last_feature(bitmap);
    if (last >= TD_PERF_FIRST_HIPERF_FEATURE)
        return TD_PERF_HIPERF;
    if (last >= TD_PERF_FIRST_SIMPLEPERF_FEATURE)
        return TD_PERF_SIMPLEPERF;
    /* With no features to go by: only hiperf leaves the times off its other records. */
    return last < 0 && !header->events.items[0].sample_id_all ? TD_PERF_HIPERF : TD_PERF_LINUX;
}

static bool read_file_mode(const struct parser *parser)
{
    struct td_perf_header *header = parser->header;
    struct td_reader in;
    if (!open_section(parser, (struct section){0, FILE_HEADER_SIZE}, "header", &in))
        return false;
    td_read_bytes(&in, PIPE_HEADER_SIZE);
    uint64_t entry_size = td_read_u64(&in);
    struct section attrs = read_section(&in);
    struct section data = read_section(&in);
    read_section(&in); /* the obsolete table of event types */
    uint64_t bitmap[TD_PERF_FEATURE_COUNT / 64];
    read_bitmap(&in, bitmap);

    if (!read_events(parser, attrs, entry_size))
        return false;
    if (data.offset < FILE_HEADER_SIZE)
        return td_fail(parser->err, TD_E_MALFORMED,
                       "the perf.data's records start at byte %" PRIu64 ", inside its header",
                       data.offset);
    header->dialect = dialect_of(header, bitmap);
    header->has_parts = header->dialect == TD_PERF_LINUX && has_feature(bitmap, TD_PERF_DIR_FORMAT);
    header->unfinished = was_killed(parser->file, data, bitmap);
    if (header->unfinished && data.offset < parser->file.left)
        data.size = parser->file.left - data.offset;
    return open_section(parser, data, "record data", &header->data) &&
           (header->unfinished || read_features(parser, bitmap, data.offset + data.size));
}

bool td_perf_header_read(struct td_trace *trace, struct td_bytes file, struct td_perf_header *out,
                         struct td_error *err)
{
    *out = (struct td_perf_header){.event_of_id = td_map_make(trace->heap, sizeof(size_t))};
    struct parser parser = {trace, td_reader(file), out, err};
    struct td_reader in;
    if (!open_section(&parser, (struct section){0, PIPE_HEADER_SIZE}, "header", &in))
        return false;

    struct td_bytes magic = td_read_bytes(&in, 8);
    in.big_endian = parser.file.big_endian = td_bytes_is(magic, "2ELIFREP");
    if (td_bytes_is(magic, "PERFFILE"))
        return td_fail(err, TD_E_UNKNOWN_FORMAT, "perf.data of the obsolete version 1 is not read");
    if (!in.big_endian && !td_bytes_is(magic, "PERFILE2"))
        return td_fail(err, TD_E_MALFORMED, "no perf.data starts at byte %" PRIu64,
                       td_trace_offset(trace, file.data));

    uint64_t size = td_read_u64(&in);
    if (size == FILE_HEADER_SIZE)
        return read_file_mode(&parser);
    if (size != PIPE_HEADER_SIZE)
        return td_fail(err, TD_E_MALFORMED,
                       "the perf.data's header claims %" PRIu64 " bytes, not %d or %d", size,
                       FILE_HEADER_SIZE, PIPE_HEADER_SIZE);
    out->is_pipe = true;
    out->data = td_reader_at(parser.file, size, file.size - size);
    return true;
}
