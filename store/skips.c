#include "store/skips.h"

#define SINCE_COLUMNS TD_TIMESTAMP_SQL("since")

static const char list_sql[] =
    "SELECT upload_id, state, " SINCE_COLUMNS ", source, last_error, failures, takeovers,"
    " skipped_by FROM tracedock.unfinished_upload ORDER BY since";

static const char add_sql[] =
    "WITH known AS (SELECT store.outcome($1) ->> 'status' AS status),"
    " added AS (INSERT INTO store.skip (upload_id, who, reason)"
    "  SELECT $1, $2, $3 FROM known WHERE status IS NULL ON CONFLICT DO NOTHING)"
    " SELECT status FROM known";

static const char remove_sql[] =
    "DELETE FROM store.skip WHERE upload_id = $1 AND store.outcome($1) IS NULL RETURNING true";

static const char wish_sql[] = "SELECT (SELECT concat('skipped by ', who, ': ' || reason)"
                               " FROM store.skip WHERE upload_id = $1)";

static void read_unfinished(const struct td_row *row, void *item)
{
    *(struct td_unfinished *)item =
        (struct td_unfinished){.upload_id = td_row_text(row, 0),
                               .state = td_row_text(row, 1),
                               .since = {td_row_text(row, 2), td_row_text(row, 3)},
                               .source = td_row_text(row, 4),
                               .last_error = td_row_text(row, 5),
                               .failures = td_row_int(row, 6),
                               .takeovers = td_row_int(row, 7),
                               .skipped_by = td_row_text(row, 8)};
}

GArray *td_unfinished_list(PGconn *db, GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_unfinished), read_unfinished};
    return td_db_select(db, list_sql, 0, NULL, &type, texts, err);
}

bool td_skip_add(PGconn *db, const char *upload_id, const char *who, const char *reason,
                 struct td_error *err)
{
    g_autoptr(PGresult) known = td_db_query(db, add_sql, TD_PARAMS(upload_id, who, reason), err);
    return known && (PQgetisnull(known, 0, 0) ||
                     td_fail(err, TD_E_NOT_FOUND, "too late to skip: its outcome is %s",
                             PQgetvalue(known, 0, 0)));
}

bool td_skip_remove(PGconn *db, const char *upload_id, struct td_error *err)
{
    g_autoptr(PGresult) removed = td_db_query(db, remove_sql, TD_PARAMS(upload_id), err);
    return removed && (PQntuples(removed) > 0 ||
                       td_fail(err, TD_E_NOT_FOUND,
                               "no skip is pending; `dlq replay` brings a skipped upload back"));
}

bool td_check_not_skipped(struct td_store *store, const char *upload_id, struct td_error *err)
{
    g_autofree char *wish = td_store_ask(store, wish_sql, TD_PARAMS(upload_id), err);
    return wish && (!*wish || td_fail(err, TD_E_SKIPPED, "%s", wish));
}
