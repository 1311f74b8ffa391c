/* The archive: each original, compressed with zstd and named by its SHA-256, in a folder or in S3.
 *
 * It knows only objects. Which of them are wanted is in the database (store/originals.h).
 * An archive may be used by several threads at once; whatever keeps it from answering is
 * TD_E_ARCHIVE_UNAVAILABLE. */
#ifndef TD_ARCHIVE_H
#define TD_ARCHIVE_H

#include "store/originals.h"
#include "transport/s3/config.h"

#include <glib.h>
#include <stdatomic.h>

struct td_archive;

bool td_archive_is_s3(const char *location);

/* `location` is a folder, or s3://BUCKET/PREFIX. Only the latter needs `s3`, whose buckets are
 * ignored, and whose credentials the archive takes over even if it fails. The texts must outlive
 * the archive. It fails only with usage errors: nothing is reached yet.
 * Call it before any other thread exists. */
struct td_archive *td_archive_open(const char *location, const struct td_s3_config *s3,
                                   const char *spool_dir, struct td_error *err);
void td_archive_free(struct td_archive *archive);
typedef struct td_archive td_archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_archive, td_archive_free)

/* Makes a missing folder, and finds out whether the archive answers. Nothing else makes the folder:
 * one that vanishes later is an outage, and no reason to start an empty archive. */
bool td_archive_prepare(struct td_archive *archive, struct td_error *err);

/* Each database that writes to an archive leaves its mark there, a file of this folder. */
#define TD_ARCHIVE_MARKS ".tracedock-databases"

/* Leaves the mark durably, unless it is there. */
bool td_archive_mark(struct td_archive *archive, const char *mark, struct td_error *err);

/* Whether that has worked since the archive was opened. */
bool td_archive_is_marked(const struct td_archive *archive);

/* All the marks, as texts. The caller unrefs the array. */
GPtrArray *td_archive_marks(struct td_archive *archive, struct td_error *err);

/* The original, in a spool file, once it has proved to have this digest and size. The caller unrefs
 * it. Fails with TD_E_ORIGINAL_MISSING or TD_E_ORIGINAL_CORRUPT. */
GMappedFile *td_archive_fetch(struct td_archive *archive, const struct td_sha256 *sha256,
                              uint64_t size, struct td_error *err);

/* The same as a descriptor, which the caller closes, or -1. */
int td_archive_fetch_file(struct td_archive *archive, const struct td_sha256 *sha256, uint64_t size,
                          struct td_error *err);

/* The same checks, without keeping the bytes. */
bool td_archive_verify(struct td_archive *archive, const struct td_sha256 *sha256, uint64_t size,
                       struct td_error *err);

/* Keeping has two steps, so that the slow one can run before the digest is known, and before the
 * trace has proved sound. A draft is compressed, and has no name in the archive yet. */
struct td_draft;

/* Ends with TD_E_CANCELLED once `cancel` is set. */
struct td_draft *td_archive_draft(struct td_archive *archive, struct td_bytes blob,
                                  const atomic_bool *cancel, struct td_error *err);
uint64_t td_draft_size(const struct td_draft *draft);

/* Finds out, at little cost, whether the archive would take it now. */
bool td_draft_rehearse(struct td_draft *draft, struct td_error *err);

/* Gives it its name, durably and in one step, in place of any object of that name. Once a draft. */
bool td_draft_publish(struct td_draft *draft, const struct td_sha256 *sha256, struct td_error *err);
void td_draft_free(struct td_draft *draft);

/* An original that is not there counts as removed. */
bool td_archive_remove(struct td_archive *archive, const struct td_sha256 *sha256,
                       struct td_error *err);

/* Calls `use` with a few td_archived at a time, until it returns false. Files with other names than
 * the archive gives are passed over. */
typedef bool td_archived_user(void *context, const GArray *archived, struct td_error *err);
bool td_archive_list(struct td_archive *archive, td_archived_user *use, void *context,
                     struct td_error *err);

/* Counts, and unless `dry_run` removes, what writers that died a day ago or more left half done. */
bool td_archive_sweep(struct td_archive *archive, bool dry_run, int64_t *count,
                      struct td_error *err);

#endif
