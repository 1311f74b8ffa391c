#include "base/bytes.h"

#include <glib.h>

static bool split_at(struct td_bytes bytes, const uint8_t *mark, size_t mark_size,
                     struct td_bytes *before, struct td_bytes *after)
{
    if (!mark)
        return false;
    size_t at = (size_t)(mark - bytes.data);
    *before = td_bytes_head(bytes, at);
    *after = td_bytes_skip(bytes, at + mark_size);
    return true;
}

bool td_bytes_split(struct td_bytes bytes, const char *mark, struct td_bytes *before,
                    struct td_bytes *after)
{
    size_t size = strlen(mark);
    return bytes.size &&
           split_at(bytes, memmem(bytes.data, bytes.size, mark, size), size, before, after);
}

bool td_bytes_split_last(struct td_bytes bytes, char mark, struct td_bytes *before,
                         struct td_bytes *after)
{
    return bytes.size && split_at(bytes, memrchr(bytes.data, mark, bytes.size), 1, before, after);
}

struct td_bytes td_bytes_take_line(struct td_bytes *text)
{
    const uint8_t *end = text->size ? memchr(text->data, '\n', text->size) : NULL;
    struct td_bytes line = end ? td_bytes(text->data, (size_t)(end - text->data)) : *text;
    *text = td_bytes_skip(*text, line.size + 1);
    return line;
}

bool td_bytes_contains(struct td_bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

bool td_bytes_all_zero(struct td_bytes bytes)
{
    return bytes.size == 0 ||
           (bytes.data[0] == 0 && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0);
}

int td_bytes_compare(struct td_bytes a, struct td_bytes b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static bool is_padding(uint8_t byte)
{
    return byte == '\0' || g_ascii_isspace(byte);
}

struct td_bytes td_bytes_trim_end(struct td_bytes bytes)
{
    while (bytes.size && is_padding(bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

struct td_bytes td_bytes_trim(struct td_bytes bytes)
{
    size_t start = 0;
    while (start < bytes.size && is_padding(bytes.data[start]))
        start++;
    return td_bytes_trim_end(td_bytes_skip(bytes, start));
}

struct td_bytes td_bytes_until_nul(struct td_bytes bytes)
{
    return bytes.size ? td_bytes(bytes.data, strnlen((const char *)bytes.data, bytes.size)) : bytes;
}

/* strtoll needs a NUL, which text inside a mapped file does not have. */
bool td_parse_int(struct td_bytes text, int64_t *out)
{
    bool negative = text.size && text.data[0] == '-';
    struct td_bytes digits = td_bytes_skip(text, negative);
    int64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = digits.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    if (digits.size == 0)
        return false;
    *out = negative ? -value : value;
    return true;
}

bool td_parse_hex(struct td_bytes text, uint64_t *out)
{
    struct td_bytes digits = td_bytes_starts(text, "0x") ? td_bytes_skip(text, 2) : text;
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = g_ascii_xdigit_value((char)digits.data[i]);
        if (digit < 0 || i == 2 * sizeof value)
            return false;
        value = value << 4 | (unsigned)digit;
    }
    if (digits.size)
        *out = value;
    return digits.size;
}

bool td_is_plain_text(struct td_bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (g_ascii_iscntrl(text.data[i]))
            return false;
    return !text.size || g_utf8_validate_len((const char *)text.data, text.size, NULL);
}
