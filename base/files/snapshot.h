/* The bytes of a user's file as they were at one moment, whatever is done to the file afterwards.
 *
 * A plain mapping follows the file: a truncation kills its reader with SIGBUS, and a write changes
 * bytes that were already hashed or checked. So a snapshot is a private copy, in memory if it is
 * small and otherwise in a spool file. Where Linux grants a lease, a big file is copied only once
 * somebody wants to write to it (lease.h).
 *
 * Any thread may read the bytes. The thread that takes a snapshot frees it. */
#ifndef TD_BASE_FILES_SNAPSHOT_H
#define TD_BASE_FILES_SNAPSHOT_H

#include "base/bytes.h"
#include "base/error.h"

#include <glib.h>

struct td_snapshot;

/* `path` may be a pipe, or "-" for standard input. Fails with TD_E_USAGE if it cannot be read, or
 * changes while it is being copied.
 *
 * Of input over `max_size`, a snapshot has only a size over that limit, for the caller to refuse it
 * by: its bytes must not be read. */
struct td_snapshot *td_snapshot_take(const char *path, const char *spool_dir, uint64_t max_size,
                                     struct td_error *err);

/* The same for a file of any size. Only a pipe has a limit, past which it fails with
 * TD_E_TOO_LARGE. */
struct td_snapshot *td_snapshot_take_whole(const char *path, const char *spool_dir,
                                           uint64_t max_pipe_size, struct td_error *err);

/* Takes over the mapping of a spool file. */
struct td_snapshot *td_snapshot_of_spool(GMappedFile *mapping);

struct td_bytes td_snapshot_bytes(const struct td_snapshot *snapshot);

void td_snapshot_free(struct td_snapshot *snapshot);
typedef struct td_snapshot td_snapshot;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_snapshot, td_snapshot_free)

#endif
