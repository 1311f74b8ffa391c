#include "store/membership.h"

#include "store/array.h"
#include "store/rows.h"

static const char *const queries[] = {
    [TD_OBJECT_TRACE] = "SELECT 1 FROM store.upload WHERE project = $1 AND trace_id = $2 LIMIT 1",
    [TD_OBJECT_VERDICT] = "SELECT 1 FROM store.verdict WHERE project = $1 AND verdict_id = $2",
    [TD_OBJECT_UPLOAD] = "SELECT 1 WHERE store.upload_state($2, $1) IS NOT NULL",
};

bool td_project_has(PGconn *db, const char *project, enum td_object_kind kind, const char *id,
                    bool *has, struct td_error *err)
{
    *has = false;
    if (kind != TD_OBJECT_UPLOAD && !g_ascii_string_to_unsigned(id, 10, 0, INT64_MAX, NULL, NULL))
        return true;
    g_autoptr(GArray) rows = td_db_select_ints(db, queries[kind], TD_PARAMS(project, id), err);
    *has = rows && rows->len;
    return rows != NULL;
}

static GArray *filter_by_project(PGconn *db, const GArray *trace_ids, const char *project,
                                 bool is_of_project, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_ints(trace_ids);
    return td_db_select_ints(
        db,
        "SELECT id FROM unnest($1::bigint[]) WITH ORDINALITY AS given (id, place) "
        "WHERE $3 = EXISTS (SELECT FROM store.upload WHERE trace_id = id AND project = $2) "
        "ORDER BY place",
        TD_PARAMS(ids->str, project, TD_BOOL_PARAM(is_of_project)), err);
}

GArray *td_traces_of_project(PGconn *db, const GArray *trace_ids, const char *project,
                             struct td_error *err)
{
    return filter_by_project(db, trace_ids, project, true, err);
}

GArray *td_traces_not_of_project(PGconn *db, const GArray *trace_ids, const char *project,
                                 struct td_error *err)
{
    return filter_by_project(db, trace_ids, project, false, err);
}
