/* Bytes that are read piece by piece, from memory or from a file. Unlike a mapping, a file adds
 * nothing to the process's resident memory.
 *
 * A source borrows its memory or descriptor. Any thread may read it. */
#ifndef TD_SOURCE_H
#define TD_SOURCE_H

#include "base/error.h"
#include "base/sha256.h"

/* A zeroed one is empty. */
struct td_source {
    bool is_file;
    int fd;
    const uint8_t *memory;
    uint64_t start, size;
};

static inline struct td_source td_source_of_bytes(struct td_bytes bytes)
{
    return (struct td_source){.memory = bytes.data, .size = bytes.size};
}

static inline struct td_source td_source_of_file(int fd, uint64_t size)
{
    return (struct td_source){.is_file = true, .fd = fd, .size = size};
}

/* At most `size` bytes, from `offset` on. */
struct td_source td_source_part(struct td_source source, uint64_t offset, uint64_t size);

/* Copies all of it to `room`. */
bool td_source_read(struct td_source source, void *room, struct td_error *err);

/* Gives `use` one piece after another. Those of a file are small. */
bool td_source_each_piece(struct td_source source,
                          void (*use)(void *context, struct td_bytes piece), void *context,
                          struct td_error *err);

bool td_source_sha256(struct td_source source, struct td_sha256 *sha256, struct td_error *err);

#endif
