/* Gets a trace's original back. */
#ifndef TD_ARCHIVE_FETCH_H
#define TD_ARCHIVE_FETCH_H

#include "transport/archive.h"

/* td_archive_fetch, which here also fails with TD_E_NOT_ARCHIVED and TD_E_ORIGINAL_EXPIRED. */
GMappedFile *td_fetch_original(PGconn *db, struct td_archive *archive,
                               const struct td_sha256 *sha256, uint64_t size, struct td_error *err);

/* Its second step: turns the archive's failure in `err` into one of those, where one applies. */
void td_explain_failed_fetch(PGconn *db, const struct td_sha256 *sha256, struct td_error *err);

#endif
