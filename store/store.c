#include "store/store.h"

#include "store/version.h"

struct td_store {
    char *url;
    PGconn *db;
    unsigned connections;
    char *schema_stamp; /* from before the last full check on this connection; or NULL */
};

struct td_store *td_store_new(const char *url)
{
    struct td_store *store = g_new0(struct td_store, 1);
    store->url = g_strdup(url);
    return store;
}

void td_store_free(struct td_store *store)
{
    if (!store)
        return;
    PQfinish(store->db);
    g_free(store->schema_stamp);
    g_free(store->url);
    g_free(store);
}

/* A server that closed an idle connection has said so by now: first its reason, then the end. */
static bool is_alive(PGconn *db)
{
    for (int i = 0; db && i < 2; i++)
        PQconsumeInput(db);
    return PQstatus(db) == CONNECTION_OK;
}

bool td_store_check_schema(struct td_store *store, struct td_error *err)
{
    return td_recheck_schema(store->db, &store->schema_stamp, err);
}

bool td_store_check(struct td_store *store, struct td_error *err)
{
    if (!is_alive(store->db)) {
        PQfinish(store->db);
        store->db = td_db_connect(store->url, err);
        store->connections++;
        g_clear_pointer(&store->schema_stamp, g_free);
    }
    if (store->db && !td_store_check_schema(store, err))
        g_clear_pointer(&store->db, PQfinish);
    return store->db != NULL;
}

bool td_store_resume(struct td_store *store, struct td_error *err)
{
    return is_alive(store->db) || td_store_check(store, err);
}

bool td_store_check_writable(struct td_store *store, struct td_error *err)
{
    g_autofree char *answer = td_store_ask(store, TD_READ_ONLY_SQL, 0, NULL, err);
    if (answer && !td_db_check_writable(answer, err))
        g_clear_pointer(&store->db, PQfinish);
    return store->db != NULL;
}

PGconn *td_store_db(const struct td_store *store)
{
    return store->db;
}

unsigned td_store_connections(const struct td_store *store)
{
    return store->connections;
}

/* After a failure the next call reconnects: this server may have become a standby. */
static char *value_of(struct td_store *store, const PGresult *result)
{
    if (result)
        return g_strdup(PQgetvalue(result, 0, 0));
    g_clear_pointer(&store->db, PQfinish);
    return NULL;
}

char *td_store_ask_unchecked(struct td_store *store, const char *sql, int count,
                             const char *const *params, struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query(store->db, sql, count, params, err);
    return value_of(store, result);
}

char *td_store_ask_untimed(struct td_store *store, const char *sql, int count,
                           const char *const *params, struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query_untimed(store->db, sql, count, params, err);
    return value_of(store, result);
}

char *td_store_ask(struct td_store *store, const char *sql, int count, const char *const *params,
                   struct td_error *err)
{
    return td_store_check(store, err) ? td_store_ask_unchecked(store, sql, count, params, err)
                                      : NULL;
}
