/* The uploads that have no outcome yet, and an operator's wish that workers give one up.
 * Lists are unreffed by the caller, and their text is kept in `texts`. */
#ifndef TD_STORE_SKIPS_H
#define TD_STORE_SKIPS_H

#include "store/rows.h"
#include "store/store.h"

struct td_unfinished {
    const char *upload_id;
    const char *state; /* loading, retrying, or waiting if no worker has taken it */
    struct td_timestamp since;
    const char *source, *last_error; /* or NULL */
    int64_t failures, takeovers;
    const char *skipped_by; /* or NULL */
};

/* Of struct td_unfinished, oldest first. */
GArray *td_unfinished_list(PGconn *db, GStringChunk *texts, struct td_error *err);

/* These fail with TD_E_NOT_FOUND if the upload already has an outcome, or was not to be skipped. */
bool td_skip_add(PGconn *db, const char *upload_id, const char *who, const char *reason,
                 struct td_error *err);
bool td_skip_remove(PGconn *db, const char *upload_id, struct td_error *err);

/* For a worker. Fails with TD_E_SKIPPED if it is to give the upload up. */
bool td_check_not_skipped(struct td_store *store, const char *upload_id, struct td_error *err);

#endif
