#include "store/evaluate.h"

bool td_evaluate(PGconn *db, int64_t trace_id, const char *project, enum td_redo redo,
                 struct td_error *err)
{
    static const char *const redo_names[] = {
        [TD_REDO_FAILED] = "failed", [TD_REDO_SYMBOLS] = "symbols"};
    const char *trace = TD_INT_PARAM(trace_id);
    g_autoptr(PGresult) next = td_db_query(db, "SELECT store.begin_evaluation($1, $2, $3), false",
                                           TD_PARAMS(trace, project, redo_names[redo]), err);
    /* A time limit is a statement's, so a slow definition costs a round trip. */
    while (next && !PQgetisnull(next, 0, 0)) {
        g_autoptr(PGresult) last = g_steal_pointer(&next);
        next = td_db_query(
            db, "SELECT * FROM store.evaluate($1, $2, $3, $4)",
            TD_PARAMS(trace, project, PQgetvalue(last, 0, 0), PQgetvalue(last, 0, 1)), err);
    }
    return next != NULL;
}

bool td_evaluate_and_commit(PGconn *db, int64_t trace_id, const char *project, enum td_redo redo,
                            struct td_error *err)
{
    bool ok = td_db_begin(db, err) && td_evaluate(db, trace_id, project, redo, err);
    return td_db_end(db, ok, err);
}
