/* Removes the originals that are no longer wanted, beside running workers.
 *
 * It keeps no state, so it can be stopped anywhere, and several may run at once. It removes nothing
 * from an archive unless that has this database's mark and no other, and fails with TD_E_USAGE
 * if something is due there. */
#ifndef TD_ARCHIVE_RETENTION_H
#define TD_ARCHIVE_RETENTION_H

#include "store/maintain.h"
#include "transport/archive.h"

/* Appends a td_maintenance_result to `results` for each task, also if it fails. Without an archive,
 * what is due counts as postponed. */
bool td_maintain_archive(const char *url, struct td_archive *archive,
                         const struct td_retention *retention, GArray *results,
                         struct td_error *err);

/* Removes the originals whose traces are gone. `archive` may be NULL, as above. */
bool td_remove_unused_originals(PGconn *db, struct td_archive *archive,
                                struct td_maintenance_result *result, struct td_error *err);

#endif
