/* The one bounds-checked reader. All binary input passes through it.
 *
 * Reading past the end sets `failed`, which stays set, and yields zeros and empty bytes. So a
 * parser reads a whole structure and checks once. A loop whose count comes from the input must
 * test `failed`, or take the count from td_reader_count. */
#ifndef TD_READER_H
#define TD_READER_H

#include "base/bytes.h"

#include <endian.h>

struct td_reader {
    const uint8_t *at;
    size_t left;
    bool big_endian;
    bool failed;
};

static inline struct td_reader td_reader(struct td_bytes bytes)
{
    return (struct td_reader){.at = bytes.data, .left = bytes.size};
}

static inline void td_reader_fail(struct td_reader *in)
{
    in->failed = true;
    in->left = 0;
}

/* What is left, without taking it. */
static inline struct td_bytes td_reader_rest(const struct td_reader *in)
{
    return td_bytes(in->at, in->left);
}

static inline struct td_bytes td_read_bytes(struct td_reader *in, uint64_t size)
{
    if (size > in->left) {
        td_reader_fail(in);
        return TD_NO_BYTES;
    }
    struct td_bytes bytes = td_bytes(in->at, size);
    if (size) {
        in->at += size;
        in->left -= size;
    }
    return bytes;
}

/* Takes `size` bytes as a reader of their own, in the same byte order. */
static inline struct td_reader td_read_part(struct td_reader *in, uint64_t size)
{
    struct td_bytes bytes = td_read_bytes(in, size);
    return (struct td_reader){bytes.data, bytes.size, in->big_endian, in->failed};
}

/* A reader of `size` bytes at `offset` from here; `in` does not move. */
static inline struct td_reader td_reader_at(struct td_reader in, uint64_t offset, uint64_t size)
{
    td_read_bytes(&in, offset);
    return td_read_part(&in, size);
}

/* Returns `count` if that many items of at least `item_size` bytes can follow, else fails. */
static inline size_t td_reader_count(struct td_reader *in, uint64_t count, size_t item_size)
{
    if (count <= in->left / item_size)
        return count;
    td_reader_fail(in);
    return 0;
}

static inline void td_read_into(struct td_reader *in, void *out, size_t size)
{
    struct td_bytes bytes = td_read_bytes(in, size);
    if (bytes.data)
        memcpy(out, bytes.data, size);
}

static inline uint8_t td_read_u8(struct td_reader *in)
{
    if (!in->left) {
        td_reader_fail(in);
        return 0;
    }
    in->left--;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only an empty reader has no address */
    return *in->at++;
}

static inline uint16_t td_read_u16(struct td_reader *in)
{
    uint16_t value = 0;
    td_read_into(in, &value, sizeof value);
    return in->big_endian ? be16toh(value) : le16toh(value);
}

static inline uint32_t td_read_u32(struct td_reader *in)
{
    uint32_t value = 0;
    td_read_into(in, &value, sizeof value);
    return in->big_endian ? be32toh(value) : le32toh(value);
}

static inline uint64_t td_read_u64(struct td_reader *in)
{
    uint64_t value = 0;
    td_read_into(in, &value, sizeof value);
    return in->big_endian ? be64toh(value) : le64toh(value);
}

/* Takes a NUL-ended string and returns it without the NUL. */
static inline struct td_bytes td_read_string(struct td_reader *in)
{
    struct td_bytes text = td_read_bytes(in, td_bytes_until_nul(td_reader_rest(in)).size);
    td_read_u8(in);
    return text;
}

/* A protobuf varint. Padded ones are accepted: device writers emit them. */
__attribute__((always_inline)) static inline uint64_t td_read_varint(struct td_reader *in)
{
    if (in->left && in->at[0] < 0x80) /* most are one byte */
        return td_read_u8(in);
    uint64_t value = 0;
#pragma GCC unroll 10
    for (size_t i = 0; i < 10; i++) {
        if (i == in->left)
            break;
        value |= (uint64_t)(in->at[i] & 0x7f) << (7 * i);
        if (in->at[i] < 0x80) {
            in->at += i + 1;
            in->left -= i + 1;
            return value;
        }
    }
    td_reader_fail(in);
    return 0;
}

#endif
