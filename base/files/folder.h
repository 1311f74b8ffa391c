/* A snapshot of files in a folder, as one tar archive. The same names and contents always give the
 * same bytes, whatever the files' order, times and owners. */
#ifndef TD_BASE_FILES_FOLDER_H
#define TD_BASE_FILES_FOLDER_H

#include "base/files/snapshot.h"

/* Takes the files directly in `path` whose names `is_wanted` accepts. Fails as td_snapshot_take
 * does, and with TD_E_TOO_LARGE if they have more than `max_size` bytes. */
struct td_snapshot *td_snapshot_take_folder(const char *path, bool (*is_wanted)(const char *name),
                                            const char *spool_dir, uint64_t max_size,
                                            struct td_error *err);

#endif
