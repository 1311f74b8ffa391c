/*     name: sched_wakeup
 *     ID: 316
 *     format:
 *         field:char comm[16];    offset:8;    size:16;    signed:1;
 *         ...
 *     print fmt: "comm=%s ..."
 */
#include "codec/formats/ftrace/format.h"

#include <glib.h>

/* The number between `key` and the next semicolon, or `otherwise`. */
static int64_t attribute(struct td_bytes line, const char *key, int64_t otherwise)
{
    struct td_bytes before, value, after;
    int64_t number = 0;
    bool found = td_bytes_split(line, key, &before, &after) &&
                 td_bytes_split(after, ";", &value, &after) &&
                 td_parse_int(td_bytes_trim(value), &number);
    return found && number >= 0 && number <= UINT16_MAX ? number : otherwise;
}

/* `declaration` is C: "int pid", "char comm[16]", "void * caller", "__data_loc char[] name". */
static void read_declaration(struct td_bytes declaration, struct td_format_field *field)
{
    struct td_bytes length = TD_NO_BYTES;
    bool is_array = td_bytes_ends(declaration, "]") &&
                    td_bytes_split_last(td_bytes_head(declaration, declaration.size - 1), '[',
                                        &declaration, &length);
    size_t start = declaration.size;
    while (start &&
           (g_ascii_isalnum(declaration.data[start - 1]) || declaration.data[start - 1] == '_'))
        start--;
    struct td_bytes type = td_bytes_head(declaration, start);
    field->name = td_bytes_skip(declaration, start);

    if (td_bytes_starts(type, "__data_loc"))
        field->place = TD_FIELD_DATA_LOC;
    else if (td_bytes_starts(type, "__rel_loc"))
        field->place = TD_FIELD_REL_LOC;
    else if (field->size == 0)
        field->place = TD_FIELD_TO_END;
    if (!is_array && field->place == TD_FIELD_FIXED)
        return;

    int64_t count = 0;
    bool has_count = td_parse_int(length, &count) && count > 0 && count <= field->size;
    field->element_size = has_count ? field->size / (uint32_t)count : 1;
    field->is_text = td_bytes_contains(type, "char") && !td_bytes_contains(type, "*") &&
                     !td_bytes_contains(type, "unsigned");
}

static void add_field(struct td_heap *heap, struct td_format *format, struct td_bytes line)
{
    struct td_bytes declaration, attributes;
    if (!td_bytes_split(line, ";", &declaration, &attributes) ||
        format->fields.count == TD_MAX_FORMAT_FIELDS)
        return;
    int64_t offset = attribute(attributes, "offset:", -1),
            size = attribute(attributes, "size:", -1);
    if (offset < 0 || size < 0)
        return;
    struct td_format_field field = {.offset = (uint32_t)offset,
                                    .size = (uint32_t)size,
                                    .is_signed = attribute(attributes, "signed:", 0)};
    read_declaration(td_bytes_trim(declaration), &field);
    TD_VEC_PUSH(heap, &format->fields) = field;
}

bool td_format_next(struct td_heap *heap, struct td_bytes *text, struct td_format *format)
{
    *format = (struct td_format){.id = -1};
    while (text->size) {
        struct td_bytes rest = *text, key, value;
        struct td_bytes line = td_bytes_trim(td_bytes_take_line(&rest));
        if (!td_bytes_split(line, ":", &key, &value))
            key = TD_NO_BYTES;
        if (td_bytes_is(key, "name") && format->name.size && format->id >= 0)
            break;
        *text = rest;

        if (td_bytes_is(key, "name")) {
            format->name = td_bytes_trim(value);
            format->fields.count = 0;
        } else if (td_bytes_is(key, "ID")) {
            td_parse_int(td_bytes_trim(value), &format->id);
        } else if (td_bytes_is(key, "field")) {
            add_field(heap, format, value);
        } else if (td_bytes_is(key, "print fmt")) {
            format->print_format = value;
        }
    }
    return format->name.size && format->id >= 0;
}

const struct td_format_field *td_format_field(const struct td_format *format, const char *name)
{
    TD_VEC_EACH(field, &format->fields)
        if (td_bytes_is(field->name, name))
            return field;
    return NULL;
}

struct td_reader td_format_data(const struct td_format_field *field, struct td_reader event)
{
    if (field->place == TD_FIELD_TO_END)
        return td_reader_at(event, field->offset, event.left - field->offset);
    struct td_reader fixed = td_reader_at(event, field->offset, field->size);
    if (field->place == TD_FIELD_FIXED)
        return fixed;

    uint32_t location = td_read_u32(&fixed);
    uint64_t offset = location & 0xffff, size = location >> 16;
    if (field->place == TD_FIELD_REL_LOC)
        offset += field->offset + field->size;
    /* Text ends at its NUL, which is all that some kernels go by. */
    return fixed.failed ? fixed
                        : td_reader_at(event, offset, field->is_text ? event.left - offset : size);
}

int64_t td_format_read_number(struct td_reader *in, size_t size, bool is_signed)
{
    uint64_t value = 0;
    if (size == 8)
        return (int64_t)td_read_u64(in);
    if (size == 4)
        value = td_read_u32(in);
    else if (size == 2)
        value = td_read_u16(in);
    else if (size == 1)
        value = td_read_u8(in);
    else
        td_reader_fail(in);
    uint64_t sign = is_signed && !in->failed ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}
