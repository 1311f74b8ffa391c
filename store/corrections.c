#include "store/corrections.h"

#include "store/array.h"
#include "store/evaluate.h"
#include "store/projects.h"
#include "store/rows.h"

/* Whatever the server's default isolation, a correction must see what loads commit meanwhile. */
static bool correct(PGconn *db, const char *sql, int count, const char *const *params,
                    int64_t *answer, struct td_error *err)
{
    bool ok = td_db_begin(db, err) && td_db_ask_int(db, sql, count, params, answer, err);
    return td_db_end(db, ok, err);
}

/* Before the move, which holds up all loads. The values show once the traces are in the project. */
static bool add_defined_metrics(PGconn *db, const char *ids, const cJSON *changes,
                                struct td_error *err)
{
    const cJSON *change = cJSON_GetObjectItemCaseSensitive(changes, "project");
    if (!change)
        return true;
    const char *project = cJSON_IsString(change) ? change->valuestring : TD_DEFAULT_PROJECT;
    g_autoptr(GArray) traces = td_db_select_ints(
        db,
        "SELECT DISTINCT trace_id FROM store.upload, store.due_definitions(trace_id, $2)"
        " WHERE upload_id = ANY ($1) AND trace_id IS NOT NULL",
        TD_PARAMS(ids, project), err);
    bool ok = traces != NULL;
    for (guint i = 0; ok && i < traces->len; i++)
        ok = td_evaluate_and_commit(db, g_array_index(traces, int64_t, i), project, TD_REDO_NONE,
                                    err);
    return ok;
}

bool td_relabel_uploads(PGconn *db, const struct td_correction *correction, const cJSON *changes,
                        struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_texts(correction->upload_ids);
    g_autofree char *text = cJSON_PrintUnformatted(changes);
    return add_defined_metrics(db, ids->str, changes, err) &&
           correct(db, "SELECT store.relabel_uploads($1, $2, $3, $4)",
                   TD_PARAMS(ids->str, text, correction->who, correction->reason), &(int64_t){0},
                   err);
}

bool td_delete_uploads(PGconn *db, const struct td_correction *correction, int64_t *traces,
                       struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_texts(correction->upload_ids);
    return correct(db, "SELECT store.delete_uploads($1, $2, $3)",
                   TD_PARAMS(ids->str, correction->who, correction->reason), traces, err);
}

bool td_count_traces_only_of(PGconn *db, const GPtrArray *upload_ids, int64_t *traces,
                             struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_texts(upload_ids);
    return td_db_ask_int(db, "SELECT cardinality(store.traces_only_of($1))", TD_PARAMS(ids->str),
                         traces, err);
}
