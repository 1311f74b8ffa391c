/* Gets traces' events back from the archive: for good, or while definitions read them.
 *
 * One thread at a time, outside any transaction. The archive is read only for a trace that lacks
 * something. An error of class TD_RETRY is an outage; any other is that trace's alone. */
#ifndef TD_WORKER_REPAIR_RESTORE_H
#define TD_WORKER_REPAIR_RESTORE_H

#include "codec/decode.h"
#include "store/db.h"
#include "transport/archive.h"

/* Everything is borrowed. */
struct td_restorer {
    struct td_archive *archive; /* NULL without one */
    struct td_decode_options options;
};

/* Brings back a trace's detail, under its id, if it lacks any that `view` shows. Its roll-ups stay
 * as they are, and retention drops the detail again. `restored` says whether it had to. */
bool td_restore(const struct td_restorer *restorer, PGconn *db, int64_t trace_id, const char *view,
                bool *restored, struct td_error *err);

/* Evaluates the definitions that have no answer for lack of a trace's detail, and leaves none of it
 * behind. With NULL for `project`, it is for all the projects that the trace is in. */
bool td_restore_metrics(const struct td_restorer *restorer, PGconn *db, int64_t trace_id,
                        const char *project, struct td_error *err);

/* Begins a transaction in which a trace has what these definitions (struct td_definition) read.
 * Whatever the result, the caller rolls it back. */
bool td_restore_for_trial(const struct td_restorer *restorer, PGconn *db, int64_t trace_id,
                          const GArray *definitions, struct td_error *err);

/* The original with this digest, in hex, from the archive. The caller unrefs it. */
GMappedFile *td_restorer_fetch(const struct td_restorer *restorer, PGconn *db, const char *sha256,
                               uint64_t size, struct td_error *err);

#endif
