/* What detect reads from PostgreSQL and writes to it. One thread at a time per connection. */
#ifndef TD_DETECT_STORE_H
#define TD_DETECT_STORE_H

#include "gate/detect/detect.h"
#include "store/db.h"

/* The runs that make one history. A label that was not given is "". */
struct td_track {
    const char *branch, *scenario, *model;
    const char *pinned; /* a build, or NULL */
};

/* One row per track that is still in use, with the columns of struct td_track. */
PGresult *td_detect_tracks(PGconn *db, const struct td_detect *detect, struct td_error *err);

/* Its latest builds and its pinned one. Adds the number of untrusted runs to `left_out`. */
struct td_measurements *td_detect_read(PGconn *db, const struct td_detect *detect,
                                       const struct td_track *track, size_t *left_out,
                                       struct td_error *err);

/* Replaces what was stored about the builds and metrics of `read`. */
bool td_detect_store_changes(PGconn *db, const struct td_track *track,
                             const struct td_measurements *read, const cJSON *changes,
                             struct td_error *err);

/* Replaces the ranks of `model`, or with NULL of all. */
bool td_detect_store_ranks(PGconn *db, const char *model, const cJSON *ranks, struct td_error *err);

#endif
