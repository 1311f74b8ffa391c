/* How much was loaded of runs, and whether their uploads agree. One thread at a time per
 * connection. `run_ids` are int64_t. */
#ifndef TD_STORE_EXTENTS_H
#define TD_STORE_EXTENTS_H

#include "store/rows.h"

struct td_run_extent {
    int64_t traces;
    int64_t recordings;  /* fewer than traces, if some are the files of a split recording */
    double duration;     /* that its .htrace files cover, in ns */
    bool declares_parts; /* an upload said how many traces it has */
};

/* How many of these runs have a file that was sent again under another model. */
bool td_count_disputed_runs(PGconn *db, const GArray *run_ids, int64_t *count,
                            struct td_error *err);

#endif
