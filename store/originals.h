/* The database's record of the archive. The objects themselves are transport/archive.h's.
 * One thread at a time per connection. */
#ifndef TD_STORE_ORIGINALS_H
#define TD_STORE_ORIGINALS_H

#include "base/sha256.h"
#include "store/db.h"

/* What this database is called in an archive, as a file's name. The caller frees it. */
char *td_originals_mark(PGconn *db, struct td_error *err);

/* Fails with TD_E_NOT_ARCHIVED or TD_E_ORIGINAL_EXPIRED unless it is on record as archived. */
bool td_original_check_archived(PGconn *db, const struct td_sha256 *sha256, struct td_error *err);

/* In a load's transaction, before the object is written. Keeps retention off until the commit. */
bool td_original_record(PGconn *db, const struct td_sha256 *sha256, uint64_t stored_size,
                        struct td_error *err);

/* Starts its retention anew, if it is on record as archived. Keeps retention off likewise. */
bool td_original_renew(PGconn *db, const struct td_sha256 *sha256, bool *is_on_record,
                       struct td_error *err);

/* The originals, as td_sha256, whose traces are gone or that are older than `days`; with 0, only
 * the former. The caller unrefs the array. */
GArray *td_originals_due(PGconn *db, uint64_t days, struct td_error *err);

/* Marks those of `candidates` that are still due, and not in use, as removed, and returns them. The
 * caller has a transaction open, and removes the objects before it commits. */
GArray *td_originals_take(PGconn *db, const struct td_sha256 *candidates, size_t count,
                          uint64_t days, struct td_error *err);

/* Drops the record of removed originals whose traces are gone. */
bool td_originals_forget(PGconn *db, struct td_error *err);

/* An object, as a listing of the archive shows it. */
struct td_archived {
    struct td_sha256 sha256;
    uint64_t stored_size;
    int64_t written_at; /* seconds since 1970 */
};

/* Puts those objects on record that are not, and adds their number to `*count`. */
bool td_originals_adopt(PGconn *db, const GArray *archived, bool dry_run, int64_t *count,
                        struct td_error *err);

#endif
