#include "store/receipts.h"

#include "store/array.h"

bool td_receipt_open(struct td_store *store, const struct td_sending *sending,
                     enum td_standing *standing, struct td_error *err)
{
    g_autofree char *answer = td_store_ask_unchecked(
        store, "SELECT store.open_receipt($1, $2, $3, $4, $5, $6)",
        TD_PARAMS(sending->upload_id, sending->project, sending->sha256.hex,
                  TD_INT_PARAM(sending->size), TD_BOOL_PARAM(sending->has_values),
                  TD_BOOL_PARAM(sending->has_archive)),
        err);
    if (!answer)
        return false;
    if (g_str_equal(answer, "new"))
        *standing = TD_ID_NEW;
    else
        *standing = g_str_equal(answer, "repeat") ? TD_ID_REPEAT : TD_ID_SPENT;
    return true;
}

cJSON *td_upload_state(struct td_store *store, const char *upload_id, const char *project,
                       struct td_error *err)
{
    g_autofree char *text = td_store_ask_unchecked(store, "SELECT store.upload_state($1, $2)",
                                                   TD_PARAMS(upload_id, project), err);
    if (!text)
        return NULL;
    g_autoptr(cJSON) state = cJSON_Parse(text);
    if (!state)
        td_fail(err, TD_E_NOT_FOUND,
                "this project has no such upload; one that was sent straight to Kafka shows once "
                "a worker has finished it");
    else if (cJSON_HasObjectItem(state, "deleted"))
        td_fail(err, TD_E_NOT_FOUND, "this upload was deleted");
    else
        return g_steal_pointer(&state);
    return NULL;
}

GPtrArray *td_uploads_finished(struct td_store *store, const GPtrArray *upload_ids,
                               struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_texts(upload_ids);
    g_autoptr(PGresult) rows = td_db_query(
        td_store_db(store), "SELECT upload_id FROM store.upload WHERE upload_id = ANY ($1)",
        TD_PARAMS(ids->str), err);
    if (!rows)
        return NULL;
    GPtrArray *finished = g_ptr_array_new_with_free_func(g_free);
    for (int row = 0; row < PQntuples(rows); row++)
        g_ptr_array_add(finished, g_strdup(PQgetvalue(rows, row, 0)));
    return finished;
}

bool td_trace_file_find(struct td_store *store, int64_t trace_id, const char *project,
                        struct td_trace_file *file, struct td_error *err)
{
    g_autoptr(PGresult) row =
        td_db_query(td_store_db(store),
                    "SELECT sha256, size, format FROM store.trace WHERE trace_id = $1 AND EXISTS ("
                    "SELECT FROM store.upload WHERE trace_id = $1 AND project = $2)",
                    TD_PARAMS(TD_INT_PARAM(trace_id), project), err);
    if (!row)
        return false;
    if (PQntuples(row) == 0)
        return td_fail(err, TD_E_NOT_FOUND, "this project has no such trace");
    *file = (struct td_trace_file){.size = (uint64_t)td_db_int(row, 0, 1)};
    td_parse_sha256(td_db_bytes(row, 0, 0), &file->sha256);
    g_strlcpy(file->format, PQgetvalue(row, 0, 2), sizeof file->format);
    return true;
}
