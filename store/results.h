/* The values that test harnesses gave runs. One thread at a time per connection. */
#ifndef TD_STORE_RESULTS_H
#define TD_STORE_RESULTS_H

#include "store/rows.h"

/* All about a value but its number. */
struct td_result_kind {
    int64_t run_id;
    const char *name, *unit, *direction;
    bool is_estimate;
};

/* Of struct td_result_kind, with the text kept in `texts`; the caller unrefs it. `run_ids` are
 * int64_t. */
GArray *td_select_result_kinds(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                               struct td_error *err);

#endif
