/* A borrowed run of bytes. Text from traces is this too: not NUL-ended, and not yet valid UTF-8. */
#ifndef TD_BYTES_H
#define TD_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct td_bytes {
    const uint8_t *data; /* NULL for "no value", which tables store as NULL */
    size_t size;
};

#define TD_NO_BYTES ((struct td_bytes){NULL, 0})

/* For printf: "%.*s", TD_BYTES_ARG(name) */
#define TD_BYTES_ARG(bytes) (int)(bytes).size, (bytes).data ? (const char *)(bytes).data : ""

static inline struct td_bytes td_bytes(const void *data, size_t size)
{
    return (struct td_bytes){data, size};
}

static inline struct td_bytes td_str(const char *text)
{
    return td_bytes(text, text ? strlen(text) : 0);
}

/* The first `size` bytes, or all of them if there are fewer. */
static inline struct td_bytes td_bytes_head(struct td_bytes bytes, size_t size)
{
    return td_bytes(bytes.data, size < bytes.size ? size : bytes.size);
}

/* What follows the first `size` bytes; empty if there are fewer. */
static inline struct td_bytes td_bytes_skip(struct td_bytes bytes, size_t size)
{
    size_t skipped = size < bytes.size ? size : bytes.size;
    return skipped ? td_bytes(bytes.data + skipped, bytes.size - skipped) : bytes;
}

static inline bool td_bytes_equal(struct td_bytes a, struct td_bytes b)
{
    if (a.size != b.size)
        return false;
    /* Most thread names are two words that overlap, which the compiler compares without a call. */
    if (a.size >= 8 && a.size <= 16)
        return memcmp(a.data, b.data, 8) == 0 &&
               memcmp(a.data + a.size - 8, b.data + a.size - 8, 8) == 0;
    return a.size == 0 || memcmp(a.data, b.data, a.size) == 0;
}

static inline bool td_bytes_is(struct td_bytes bytes, const char *text)
{
    return td_bytes_equal(bytes, td_str(text));
}

static inline bool td_bytes_starts(struct td_bytes bytes, const char *prefix)
{
    return td_bytes_is(td_bytes_head(bytes, strlen(prefix)), prefix);
}

static inline bool td_bytes_ends(struct td_bytes bytes, const char *suffix)
{
    size_t size = strlen(suffix);
    return size <= bytes.size && td_bytes_is(td_bytes_skip(bytes, bytes.size - size), suffix);
}

#define TD_BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline struct td_bytes td_bytes_without_bom(struct td_bytes text)
{
    bool has_mark = td_bytes_starts(text, TD_BYTE_ORDER_MARK);
    return has_mark ? td_bytes_skip(text, strlen(TD_BYTE_ORDER_MARK)) : text;
}

/* Splits at the first (or last) `mark`. Without one they return false and set nothing. */
bool td_bytes_split(struct td_bytes bytes, const char *mark, struct td_bytes *before,
                    struct td_bytes *after);
bool td_bytes_split_last(struct td_bytes bytes, char mark, struct td_bytes *before,
                         struct td_bytes *after);

/* Takes the next line from `text`, without its newline. */
struct td_bytes td_bytes_take_line(struct td_bytes *text);

bool td_bytes_contains(struct td_bytes bytes, const char *text);
bool td_bytes_all_zero(struct td_bytes bytes);

/* Valid UTF-8 without a control character. */
bool td_is_plain_text(struct td_bytes text);

/* Byte order, a prefix first. */
int td_bytes_compare(struct td_bytes a, struct td_bytes b);

/* Without white space and NULs at the end, or at both ends. */
struct td_bytes td_bytes_trim_end(struct td_bytes bytes);
struct td_bytes td_bytes_trim(struct td_bytes bytes);

/* A fixed-size C string field: the bytes before its first NUL. */
struct td_bytes td_bytes_until_nul(struct td_bytes bytes);

/* True if all of `text` is one decimal integer that fits. */
bool td_parse_int(struct td_bytes text, int64_t *out);

/* The same for up to 16 hex digits, with or without 0x. */
bool td_parse_hex(struct td_bytes text, uint64_t *out);

/* Decimal, or hex after 0x, in which a negative number is its two's complement. */
static inline bool td_parse_int_or_hex(struct td_bytes text, int64_t *out)
{
    return td_bytes_starts(text, "0x") ? td_parse_hex(text, (uint64_t *)out)
                                       : td_parse_int(text, out);
}

#endif
