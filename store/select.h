/* Finds the traces of runs, or that a user names. One thread at a time per connection. */
#ifndef TD_STORE_SELECT_H
#define TD_STORE_SELECT_H

#include "store/db.h"
#include "store/labels.h"

struct td_run_trace {
    int64_t run_id, trace_id;
};

/* The traces of runs, whose ids are int64_t, in order of run: an array of struct td_run_trace that
 * the caller unrefs. */
GArray *td_select_run_traces(PGconn *db, const GArray *run_ids, struct td_error *err);

/* The others also return an array of struct td_run_trace, which the caller unrefs, or fail with
 * TD_E_NOT_FOUND if it would be empty. */

/* The one trace with this id, upload id, or SHA-256 or its start, and an upload with `labels`.
 * Its run_id is 0. */
GArray *td_select_trace(PGconn *db, const char *key, const struct td_labels *labels,
                        struct td_error *err);

/* The traces of the runs of `build` that match the other labels, each once, in order of run.
 * A baseline is looked for in the project of the build that `labels` name. */
GArray *td_select_build(PGconn *db, const char *build, const struct td_labels *labels,
                        struct td_error *err);

/* The same with result files too, in no order, and with a file once for each run that has it. */
GArray *td_select_build_files(PGconn *db, const char *build, const struct td_labels *labels,
                              struct td_error *err);

#endif
