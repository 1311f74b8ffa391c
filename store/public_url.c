#include "store/public_url.h"

static const char store_sql[] =
    "WITH removed AS (DELETE FROM store.public_url WHERE $1::text IS NULL),"
    " stored AS (INSERT INTO store.public_url (root) SELECT rtrim($1, '/') || '/'"
    "  WHERE $1 IS NOT NULL ON CONFLICT (one_row) DO UPDATE SET root = excluded.root)"
    " SELECT FROM store.public_url";

bool td_store_public_url(PGconn *db, const char *url, bool *had_one, struct td_error *err)
{
    g_autoptr(PGresult) before = td_db_query(db, store_sql, TD_PARAMS(url), err);
    *had_one = PQntuples(before) > 0;
    return before != NULL;
}
