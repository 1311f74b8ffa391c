#include "codec/formats/htrace/section.h"

#include "base/sha256.h"
#include "base/wire.h"
#include "codec/formats/htrace/htrace.h"
#include "codec/formats/htrace/plugins/record.h"

#include <inttypes.h>

enum {
    HEADER_SIZE = 1024,
    PLUGIN_NAME_SIZE = 128,
};

/* Returns the section's length, header included. */
static uint64_t read_header(struct td_reader header, struct td_section *section)
{
    td_read_u64(&header); /* magic */
    uint64_t length = td_read_u64(&header);
    td_read_u32(&header); /* version: the same in every release */
    section->segments = td_read_u32(&header);
    section->digest = td_read_bytes(&header, 32);
    section->short_header = td_bytes_all_zero(td_reader_rest(&header));
    section->type = td_read_u32(&header);
    for (enum td_clock clock = TD_CLOCK_BOOTTIME; clock < TD_CLOCK_COUNT; clock++)
        section->clocks.snapshot[clock] = td_read_u64(&header);
    section->plugin = td_bytes_until_nul(td_read_bytes(&header, PLUGIN_NAME_SIZE));
    return length;
}

static bool take_section(struct td_reader *in, struct td_section *section, struct td_error *err)
{
    size_t available = in->left;
    struct td_reader header = td_read_part(in, HEADER_SIZE);
    uint64_t length = header.failed ? HEADER_SIZE : read_header(header, section);
    if (length > available)
        return td_fail(err, TD_E_TRUNCATED,
                       "the section at byte %" PRIu64 " needs %" PRIu64 " bytes, but %zu remain",
                       section->offset, length, available);
    if (length < HEADER_SIZE)
        return td_fail(err, TD_E_MALFORMED,
                       "the section at byte %" PRIu64 " claims %" PRIu64
                       " bytes, fewer than its header",
                       section->offset, length);
    section->payload = td_read_bytes(in, length - HEADER_SIZE);
    return true;
}

/* Also true of a file cut inside the magic, so that it is reported as truncated. */
static bool at_section(const struct td_reader *in)
{
    struct td_bytes start = td_bytes_head(td_reader_rest(in), strlen(TD_HTRACE_MAGIC));
    return td_bytes_equal(start, td_bytes(TD_HTRACE_MAGIC, start.size));
}

static bool skip_whole_record(struct td_reader *in)
{
    struct td_reader ahead = *in;
    struct td_bytes bytes = td_read_bytes(&ahead, td_read_u32(&ahead));
    struct td_record record;
    if (ahead.failed || !td_record_read(bytes, &record) || !record.name.size)
        return false;
    *in = ahead;
    return true;
}

/* A record cut short starts with its name, unless the file was extended with zeros ahead of it. */
static bool looks_like_cut_record(struct td_reader in)
{
    td_read_u32(&in);
    return td_bytes_all_zero(td_reader_rest(&in)) || td_read_u8(&in) == TD_TAG(1, BYTES);
}

/* Takes what follows a section and is no section. */
static bool take_late_records(struct td_trace *trace, struct td_reader *in,
                              struct td_section *section, struct td_error *err)
{
    struct td_bytes tail = td_reader_rest(in);
    bool holds_records = section->type == TD_SECTION_RECORDS;
    while (holds_records && !at_section(in) && skip_whole_record(in))
        ;
    section->stale = true;
    section->late_records = td_bytes_head(tail, tail.size - in->left);
    if (at_section(in))
        return true;
    if (!holds_records || !looks_like_cut_record(*in))
        return td_fail(err, TD_E_MALFORMED,
                       "what starts at byte %" PRIu64 " is neither a section nor a record",
                       td_trace_offset(trace, in->at));
    td_trace_count(trace, TD_Q_SKIPPED_BYTES, "after the last whole record", in->left);
    td_read_bytes(in, in->left);
    return true;
}

bool td_sections_split(struct td_trace *trace, struct td_bytes file, td_sections *sections,
                       struct td_error *err)
{
    struct td_reader in = td_reader(file);
    while (in.left) {
        struct td_section section = {.offset = td_trace_offset(trace, in.at)};
        if (!take_section(&in, &section, err))
            return false;
        if (!at_section(&in) && !take_late_records(trace, &in, &section, err))
            return false;
        TD_VEC_PUSH(trace->heap, sections) = section;
    }
    return true;
}

/* From release 4.1 on, the recorder finalises its running hash whenever it refreshes the header,
 * and goes on with the same context. The result depends on when that happened, which the file does
 * not record, so an intact file differs from its own digest. Only old writers and whole-file
 * sections hash plainly. */
static bool hashes_plainly(const struct td_section *section)
{
    return section->type != TD_SECTION_RECORDS || (section->short_header && !section->has_versions);
}

bool td_section_verify(const struct td_section *section, enum td_header_digest *result,
                       struct td_error *err)
{
    struct td_sha256 stated = td_sha256_from_raw(section->digest.data);
    if (td_bytes_all_zero(section->digest) ||
        strcmp(stated.hex, td_sha256_of(td_str("")).hex) == 0) {
        *result = TD_DIGEST_ABSENT;
        return true;
    }
    *result = TD_DIGEST_UNVERIFIABLE;
    if (section->stale) /* whatever the digest covers, it is not all that we load */
        return true;

    struct td_sha256 actual = td_sha256_of(section->payload);
    if (strcmp(stated.hex, actual.hex) == 0)
        *result = TD_DIGEST_VERIFIED;
    else if (hashes_plainly(section))
        return td_fail(err, TD_E_SHA256_MISMATCH,
                       "the section at byte %" PRIu64 " has SHA-256 %s, but its header says %s",
                       section->offset, actual.hex, stated.hex);
    return true;
}
