/* A file for bytes too many for memory. It has no name, so a crash leaves nothing behind. */
#ifndef TD_SPOOL_H
#define TD_SPOOL_H

#include "base/bytes.h"
#include "base/error.h"

#include <glib.h>

/* Gives a descriptor, which the caller closes, or -1. */
int td_spool_open(const char *directory, struct td_error *err);

/* What the file's disk would hold if it were empty; UINT64_MAX if it does not say. */
uint64_t td_spool_capacity(int fd);

/* Fails at once if the disk lacks room for `size` bytes. */
bool td_spool_reserve(int fd, int64_t size, struct td_error *err);

bool td_spool_write(int fd, struct td_bytes bytes, struct td_error *err);

/* Maps it for reading; the descriptor may then be closed. Not for a file that others can change:
 * see files/snapshot.h. */
GMappedFile *td_spool_map(int fd, struct td_error *err);
struct td_bytes td_mapped_bytes(GMappedFile *file);

#endif
