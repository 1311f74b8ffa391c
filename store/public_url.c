#include "store/public_url.h"

static const char find_sql[] =
    "SELECT (root IS NOT NULL)::integer, (root IS NOT DISTINCT FROM rtrim($1, '/') || '/')::integer"
    " FROM (SELECT (SELECT root FROM store.public_url)) AS stored (root)";

static const char store_sql[] =
    "WITH removed AS (DELETE FROM store.public_url WHERE $1::text IS NULL)"
    " INSERT INTO store.public_url (root) SELECT rtrim($1, '/') || '/'"
    " WHERE $1 IS NOT NULL ON CONFLICT (one_row) DO UPDATE SET root = excluded.root";

/* It looks first, since a `migrate` with nothing to do must wait for no lock. */
bool td_store_public_url(PGconn *db, const char *url, bool *had_one, struct td_error *err)
{
    g_autoptr(PGresult) before = td_db_query(db, find_sql, TD_PARAMS(url), err);
    if (!before)
        return false;
    *had_one = td_db_int(before, 0, 0);
    bool is_same = td_db_int(before, 0, 1);
    return is_same || td_db_execute(db, store_sql, TD_PARAMS(url), err);
}
