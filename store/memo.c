#include "store/memo.h"

#include <string.h>

#define MEMO_KEY "td-memo"

struct td_memo {
    PGconn *db;
    GHashTable *results; /* by key_of() */
};

td_memo *td_memo_new(PGconn *db)
{
    td_memo *memo = g_new(td_memo, 1);
    *memo = (td_memo){
        db, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)PQclear)};
    g_dataset_set_data(db, MEMO_KEY, memo);
    return memo;
}

void td_memo_free(td_memo *memo)
{
    g_dataset_remove_data(memo->db, MEMO_KEY);
    g_hash_table_unref(memo->results);
    g_free(memo);
}

/* Each parameter has its length before it, so different ones never give the same key. */
static char *key_of(const char *sql, int count, const char *const *params)
{
    GString *key = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        if (params[i])
            g_string_append_printf(key, "%zu:%s", strlen(params[i]), params[i]);
        else
            g_string_append_c(key, '-');
    return g_string_free(g_string_append(key, sql), false);
}

PGresult *td_memo_query(PGconn *db, const char *sql, int count, const char *const *params,
                        struct td_error *err)
{
    td_memo *memo = g_dataset_get_data(db, MEMO_KEY);
    if (!memo)
        return td_db_query(db, sql, count, params, err);
    g_autofree char *key = key_of(sql, count, params);
    PGresult *result = g_hash_table_lookup(memo->results, key);
    if (!result) {
        result = td_db_query(db, sql, count, params, err);
        if (!result)
            return NULL;
        g_hash_table_insert(memo->results, g_steal_pointer(&key), result);
    }
    PGresult *copy = PQcopyResult(result, PG_COPYRES_TUPLES);
    if (!copy)
        td_fail(err, TD_E_SYSTEM, "out of memory for the answer to a query");
    return copy;
}
