#include "store/quarantine.h"

#include <inttypes.h>

#define COLUMNS "device, " TD_TIMESTAMP_SQL("since") ", " TD_TIMESTAMP_SQL("until") ", reason"

static const char add_sql[] =
    "INSERT INTO store.quarantine AS q (device, since, reason)"
    " SELECT device, coalesce(now() - $3::bigint * interval '1 ms',"
    "  (SELECT max(until) FROM store.quarantine WHERE device = $1), '-infinity'), $2"
    " FROM store.run WHERE device = $1 LIMIT 1"
    " ON CONFLICT (device) WHERE until IS NULL DO UPDATE SET reason = coalesce($2, q.reason),"
    "  since = CASE WHEN $3 IS NULL THEN q.since ELSE excluded.since END"
    " RETURNING " COLUMNS;

static const char release_sql[] =
    "UPDATE store.quarantine SET until = now() WHERE device = $1 AND until IS NULL"
    " RETURNING " COLUMNS;

static const char remove_sql[] =
    "DELETE FROM store.quarantine WHERE device = $1"
    " AND since = (SELECT max(since) FROM store.quarantine WHERE device = $1)"
    " RETURNING " COLUMNS;

static const char list_sql[] =
    "SELECT " COLUMNS " FROM store.quarantine WHERE until IS NULL ORDER BY device";

static void read_quarantine(const struct td_row *row, void *item)
{
    *(struct td_quarantine *)item =
        (struct td_quarantine){.device = td_row_text(row, 0),
                               .since = {td_row_text(row, 1), td_row_text(row, 2)},
                               .until = {td_row_text(row, 3), td_row_text(row, 4)},
                               .reason = td_row_text(row, 5)};
}

static const struct td_row_type quarantine_row = {sizeof(struct td_quarantine), read_quarantine};

GArray *td_quarantine_add(PGconn *db, const char *device, const char *reason, uint64_t ago_ms,
                          GStringChunk *texts, struct td_error *err)
{
    g_autofree char *ago = ago_ms ? g_strdup_printf("%" PRIu64, ago_ms) : NULL;
    GArray *added =
        td_db_select(db, add_sql, TD_PARAMS(device, reason, ago), &quarantine_row, texts, err);
    return td_require_rows(added, device, "no run is from this device", err);
}

GArray *td_quarantine_release(PGconn *db, const char *device, GStringChunk *texts,
                              struct td_error *err)
{
    GArray *released =
        td_db_select(db, release_sql, TD_PARAMS(device), &quarantine_row, texts, err);
    return td_require_rows(released, device, "it is not in quarantine", err);
}

GArray *td_quarantine_remove(PGconn *db, const char *device, GStringChunk *texts,
                             struct td_error *err)
{
    GArray *removed = td_db_select(db, remove_sql, TD_PARAMS(device), &quarantine_row, texts, err);
    return td_require_rows(removed, device, "it has no quarantine", err);
}

GArray *td_quarantine_list(PGconn *db, GStringChunk *texts, struct td_error *err)
{
    return td_db_select(db, list_sql, 0, NULL, &quarantine_row, texts, err);
}
