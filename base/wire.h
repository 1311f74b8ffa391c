/* Walks the fields of one protobuf message without unpacking or copying them.
 *
 * For outer framing, which is cut into pieces that protobuf-c then unpacks one at a time, and for
 * the hottest ftrace events (see direct.h of the ftrace plugin). */
#ifndef TD_WIRE_H
#define TD_WIRE_H

#include "base/reader.h"

enum td_wire_type {
    TD_WIRE_VARINT = 0,
    TD_WIRE_FIXED64 = 1,
    TD_WIRE_BYTES = 2,
    TD_WIRE_FIXED32 = 5,
};

/* A field's number and wire type together, to switch on. */
#define TD_TAG(number, wire_type) ((number) << 3 | TD_WIRE_##wire_type)

struct td_field {
    uint32_t tag;
    uint64_t value;        /* of a number */
    struct td_bytes bytes; /* of a string or a message */
};

static inline uint32_t td_field_number(const struct td_field *field)
{
    return field->tag >> 3;
}

/* A tag or a length. protobuf-c and Google's runtime allow these five bytes. */
__attribute__((always_inline)) static inline uint64_t td_read_short_varint(struct td_reader *in)
{
    if (in->left && in->at[0] < 0x80)
        return td_read_u8(in);
    size_t before = in->left;
    uint64_t value = td_read_varint(in);
    if (before - in->left > 5)
        td_reader_fail(in);
    return value;
}

/* The value of a field of type TD_WIRE_BYTES. */
__attribute__((always_inline)) static inline struct td_bytes td_read_delimited(struct td_reader *in)
{
    return td_read_bytes(in, td_read_short_varint(in));
}

/* Takes the next tag if it is this one, of one byte. For fields that usually come next. */
static inline bool td_take_tag(struct td_reader *in, uint8_t tag)
{
    return in->left && in->at[0] == tag && td_read_u8(in);
}

/* False at the end, and on broken input, which sets in->failed. Always inlined, so that the
 * caller's reader stays in registers. */
__attribute__((always_inline)) static inline bool td_next_field(struct td_reader *in,
                                                                struct td_field *field)
{
    if (!in->left)
        return false;
    uint64_t tag = td_read_short_varint(in);
    *field = (struct td_field){.tag = (uint32_t)tag};
    switch (tag >> 3 == 0 || tag > UINT32_MAX ? -1 : (int)(tag & 7)) {
    case TD_WIRE_VARINT:
        field->value = td_read_varint(in);
        break;
    case TD_WIRE_BYTES:
        field->bytes = td_read_delimited(in);
        break;
    case TD_WIRE_FIXED64:
        field->value = td_read_u64(in);
        break;
    case TD_WIRE_FIXED32:
        field->value = td_read_u32(in);
        break;
    default:
        td_reader_fail(in);
    }
    return !in->failed;
}

/* The last field with this tag; all zeros if there is none. It looks no further than any damage. */
static inline struct td_field td_find_field(struct td_bytes message, uint32_t tag)
{
    struct td_field found = {0};
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);)
        if (field.tag == tag)
            found = field;
    return found;
}

#endif
