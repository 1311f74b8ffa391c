/* The times in which a device's runs are left out. One thread at a time per connection. */
#ifndef TD_QUARANTINE_H
#define TD_QUARANTINE_H

#include "store/rows.h"

struct td_quarantine {
    const char *device;
    struct td_timestamp since;
    struct td_timestamp until; /* NULLs while it lasts */
    const char *reason;        /* may be NULL */
};

/* Each returns the quarantines that it changed or found, as an array of struct td_quarantine that
 * the caller unrefs, with their text in `texts`. A change that finds nothing fails with
 * TD_E_NOT_FOUND. */

/* It starts `ago_ms` before now. With 0 it reaches back to the device's last release, or else over
 * all its runs. Adding it again changes only what is given. */
GArray *td_quarantine_add(PGconn *db, const char *device, const char *reason, uint64_t ago_ms,
                          GStringChunk *texts, struct td_error *err);

/* Ends it; the runs from its time stay left out. */
GArray *td_quarantine_release(PGconn *db, const char *device, GStringChunk *texts,
                              struct td_error *err);

/* Deletes the device's latest one, so that those runs count again. */
GArray *td_quarantine_remove(PGconn *db, const char *device, GStringChunk *texts,
                             struct td_error *err);

/* Those that last, by device. */
GArray *td_quarantine_list(PGconn *db, GStringChunk *texts, struct td_error *err);

#endif
