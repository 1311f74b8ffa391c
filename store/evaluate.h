/* Gives a trace its values of the defined metrics. A definition that fails, or takes too long, is
 * recorded as such and is no error here. One thread at a time per connection. */
#ifndef TD_STORE_EVALUATE_H
#define TD_STORE_EVALUATE_H

#include "store/db.h"

/* Which stored results to discard first. */
enum td_redo {
    TD_REDO_NONE,
    TD_REDO_FAILED,
    TD_REDO_SYMBOLS, /* those that the names of functions can change */
};

/* Inside a transaction of td_db_begin(). With NULL for `project`, it is for all the projects that
 * the trace is in. */
bool td_evaluate(PGconn *db, int64_t trace_id, const char *project, enum td_redo redo,
                 struct td_error *err);

/* The same as a transaction of its own. */
bool td_evaluate_and_commit(PGconn *db, int64_t trace_id, const char *project, enum td_redo redo,
                            struct td_error *err);

#endif
