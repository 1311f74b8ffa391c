#include "codec/formats/perfetto/packets/framing.h"

#include <inttypes.h>

enum {
    STATE_CLEARED = 1, /* bits of sequence_flags */
    NEEDS_STATE = 2,
    LONGEST_LENGTH = 5,    /* bytes of a varint */
    CHECK_EVERY = 1 << 16, /* bytes */
    PACKETS_TO_RECOGNISE = 16,
    PACKETS_BEYOND_CHANCE = 3, /* what is broken after so many is a damaged trace */
};

static const char *upper_case_name(uint32_t kind)
{
#define KIND_NAME(number, name) [number] = #name,
    static const char *const names[] = {TD_PACKET_KINDS(KIND_NAME)};
    return kind < G_N_ELEMENTS(names) ? names[kind] : NULL;
}

const char *td_packet_kind_name(uint32_t kind, char name[static TD_MAX_KIND_NAME])
{
    if (upper_case_name(kind))
        g_strlcpy(name, upper_case_name(kind), TD_MAX_KIND_NAME);
    else
        g_snprintf(name, TD_MAX_KIND_NAME, "field %" PRIu32, kind);
    for (char *letter = name; *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    return name;
}

static void take_field(struct td_packet_header *header, const struct td_field *field)
{
    switch (field->tag) {
    case TD_TAG(8, VARINT):
        header->has_timestamp = true;
        header->timestamp = field->value;
        break;
    case TD_TAG(10, VARINT):
        header->sequence = (uint32_t)field->value;
        break;
    case TD_TAG_INTERNED:
        header->has_interned = true;
        break;
    case TD_TAG(13, VARINT):
        header->clears_state |= (field->value & STATE_CLEARED) != 0;
        header->needs_state = (field->value & NEEDS_STATE) != 0;
        break;
    case TD_TAG(41, VARINT): /* as writers said it before there were flags */
        header->clears_state |= field->value != 0;
        break;
    case TD_TAG(42, VARINT):
        header->follows_drop = field->value != 0;
        break;
    case TD_TAG_CLOCK:
        header->clock = (uint32_t)field->value;
        break;
    case TD_TAG(59, BYTES):
        header->defaults = field->bytes;
        break;
    case TD_TAG(79, VARINT):
        header->pid = (int32_t)field->value;
        break;
    case TD_TAG(87, VARINT):
        header->is_first = field->value != 0;
        break;
    case TD_TAG(98, VARINT):
        header->machine = (uint32_t)field->value;
        break;
    default:
        if ((field->tag & 7) != TD_WIRE_BYTES)
            break;
        header->kind = td_field_number(field);
        header->body = field->bytes;
        header->bodies++;
    }
}

bool td_framing_next(struct td_reader *in, struct td_packet_header *header)
{
    if (!in->left)
        return false;
    if (!td_take_tag(in, TD_TAG_PACKET))
        td_reader_fail(in);
    *header = (struct td_packet_header){.whole = td_read_delimited(in)};
    struct td_reader fields = td_reader(header->whole);
    for (struct td_field field; td_next_field(&fields, &field);)
        take_field(header, &field);
    if (fields.failed)
        td_reader_fail(in);
    return !in->failed;
}

bool td_framing_fail(const struct td_trace *trace, const uint8_t *start, struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED, "the packet at byte %" PRIu64 " is not valid protobuf",
                   td_trace_offset(trace, start));
}

bool td_framing_check(struct td_trace *trace, const uint8_t *at, const uint8_t **checked,
                      struct td_error *err)
{
    if (at - *checked < CHECK_EVERY)
        return true;
    *checked = at;
    return td_trace_check(trace, 0, err);
}

bool td_framing_is_cut(struct td_bytes rest)
{
    struct td_reader in = td_reader(rest);
    if (!td_take_tag(&in, TD_TAG_PACKET))
        return td_bytes_all_zero(rest); /* room that the file system gave and nothing filled */
    bool may_end_in_length = in.left < LONGEST_LENGTH;
    uint64_t size = td_read_short_varint(&in);
    return in.failed ? may_end_in_length : size > in.left;
}

static bool has_binary_byte(struct td_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] < ' ' && !g_ascii_isspace(bytes.data[i]) && bytes.data[i] != '\033')
            return true;
    return false;
}

/* Such a packet holds up to half a megabyte, so a small file that is cut off has no whole one. */
static bool begins_compressed(struct td_bytes file)
{
    struct td_reader in = td_reader(file);
    if (!td_take_tag(&in, TD_TAG_PACKET))
        return false;
    uint64_t size = td_read_varint(&in);
    size_t left = in.left;
    uint64_t tag = td_read_varint(&in);
    uint64_t body_size = td_read_varint(&in);
    return !in.failed && body_size == size - (left - in.left) &&
           (tag == TD_TAG(TD_PACKET_COMPRESSED_PACKETS, BYTES) ||
            tag == TD_TAG(TD_PACKET_ZSTD_COMPRESSED_PACKETS, BYTES));
}

/* There is no magic number, and a packet's tag is a line feed. */
bool td_perfetto_recognise(struct td_bytes file)
{
    if (begins_compressed(file))
        return true;
    bool is_known = false, is_binary = false;
    struct td_reader in = td_reader(file);
    for (int i = 0; i < PACKETS_TO_RECOGNISE && in.left; i++) {
        struct td_bytes rest = td_reader_rest(&in);
        struct td_packet_header header;
        if (!td_framing_next(&in, &header))
            return is_known && is_binary && (i >= PACKETS_BEYOND_CHANCE || td_framing_is_cut(rest));
        is_known |= header.sequence || upper_case_name(header.kind);
        is_binary |= has_binary_byte(header.whole);
    }
    return is_known && is_binary;
}
