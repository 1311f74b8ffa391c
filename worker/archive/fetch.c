#include "worker/archive/fetch.h"

/* The archive is asked first: it may hold what a database from a backup has no record of. */
GMappedFile *td_fetch_original(PGconn *db, struct td_archive *archive,
                               const struct td_sha256 *sha256, uint64_t size, struct td_error *err)
{
    GMappedFile *original = td_archive_fetch(archive, sha256, size, err);
    if (!original)
        td_explain_failed_fetch(db, sha256, err);
    return original;
}

void td_explain_failed_fetch(PGconn *db, const struct td_sha256 *sha256, struct td_error *err)
{
    if (td_original_check_archived(db, sha256, err) && err->code == TD_E_ORIGINAL_MISSING)
        td_fail_within(err, "it was archived, so it is lost or in another --archive");
}
