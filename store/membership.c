#include "store/membership.h"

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
