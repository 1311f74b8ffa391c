/* Relabels and deletes uploads, rebuilds their runs, and records who did so.
 * Each call is one transaction. One thread at a time per connection. */
#ifndef TD_STORE_CORRECTIONS_H
#define TD_STORE_CORRECTIONS_H

#include "store/db.h"

#include <cJSON.h>

/* Everything is borrowed. */
struct td_correction {
    const GPtrArray *upload_ids;
    const char *who;
    const char *reason; /* may be NULL */
};

/* `changes` is an object of labels, in which a null removes one. */
bool td_relabel_uploads(PGconn *db, const struct td_correction *correction, const cJSON *changes,
                        struct td_error *err);

/* `traces` gets the number of those that go too, since no other upload refers to them. */
bool td_delete_uploads(PGconn *db, const struct td_correction *correction, int64_t *traces,
                       struct td_error *err);

/* The same number, without deleting anything. */
bool td_count_traces_only_of(PGconn *db, const GPtrArray *upload_ids, int64_t *traces,
                             struct td_error *err);

#endif
