/* A trace's events: leaving them out of a load, and bringing them back from its original.
 * schema/definitions/076_detail.sql has the rules. One thread at a time per connection. */
#ifndef TD_STORE_DETAIL_H
#define TD_STORE_DETAIL_H

#include "codec/decode.h"
#include "store/db.h"
#include "store/labels.h"

/* For a load on demand, inside its transaction. */

/* The tables to leave out: those of events that no definition reads in the project of `labels`,
 * which may be NULL. The load must end with td_detail_evaluate, which removes the others. */
GStrv td_detail_begin_load(PGconn *db, const char *trace_id, const struct td_labels *labels,
                           struct td_error *err);

/* td_evaluate for a trace that was loaded on demand. It decodes `blob` for what the definitions
 * read, unless this load has stored that, and leaves no event behind. */
bool td_detail_evaluate(PGconn *db, int64_t trace_id, const char *project, struct td_bytes blob,
                        const struct td_decode_options *options, struct td_error *err);

/* Fails with TD_E_NOT_FOUND, and the way to get them, if rows of the trace that `view` would show
 * are absent. Call it in the snapshot that reads them. */
bool td_detail_check(PGconn *db, int64_t trace_id, const char *view, struct td_error *err);

/* For a stored trace, outside any transaction. Each fetches the original only if the trace lacks
 * something. An error of class TD_MISSING or TD_REJECT is this trace's alone, and says what to do.
 */

struct td_detail_source {
    /* NULL without an archive. The file must have that SHA-256. */
    GMappedFile *(*fetch)(const void *context, PGconn *db, const char *sha256, uint64_t size,
                          struct td_error *err);
    const void *context;
    struct td_decode_options options;
};

/* Brings back all of a trace's detail, under its id, if it lacks any that `view` shows. */
bool td_detail_restore(PGconn *db, int64_t trace_id, const char *view,
                       const struct td_detail_source *source, bool *restored, struct td_error *err);

/* Evaluates the definitions that have no answer for lack of detail, and leaves none of it behind.
 * `project` is as for td_evaluate. */
bool td_detail_backfill(PGconn *db, int64_t trace_id, const char *project,
                        const struct td_detail_source *source, struct td_error *err);

/* Begins a transaction in which the trace has what these definitions (struct td_definition) read.
 * An expired one goes on without if there is no archive. The caller rolls it back. */
bool td_detail_begin_trial(PGconn *db, int64_t trace_id, const GArray *definitions,
                           const struct td_detail_source *source, struct td_error *err);

#endif
