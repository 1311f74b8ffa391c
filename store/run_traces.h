/* What lets a user find a run again. One thread at a time per connection. */
#ifndef TD_STORE_RUN_TRACES_H
#define TD_STORE_RUN_TRACES_H

#include "store/runs.h"

struct td_labelled_trace {
    int64_t run_id;
    const char *run_label; /* may be NULL */
    int64_t trace_id;      /* 0 for a run without a trace */
};

/* Those of these runs, whose ids are int64_t, in order of run and trace: an array that the caller
 * unrefs, with its text in `texts`. */
GArray *td_select_labelled_traces(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                                  struct td_error *err);

#endif
