/* Whether an object is in a project. One thread at a time per connection. */
#ifndef TD_STORE_MEMBERSHIP_H
#define TD_STORE_MEMBERSHIP_H

#include "store/db.h"

enum td_object_kind {
    TD_NO_OBJECT,
    TD_OBJECT_TRACE,
    TD_OBJECT_VERDICT,
    TD_OBJECT_UPLOAD,
};

/* `id` may be any text. */
bool td_project_has(PGconn *db, const char *project, enum td_object_kind kind, const char *id,
                    bool *has, struct td_error *err);

/* Those of the traces (int64_t) that a project has uploaded, or has not, in their order. The
 * caller unrefs the array. */
GArray *td_traces_of_project(PGconn *db, const GArray *trace_ids, const char *project,
                             struct td_error *err);
GArray *td_traces_not_of_project(PGconn *db, const GArray *trace_ids, const char *project,
                                 struct td_error *err);

#endif
