#include "store/extents.h"

#include "store/array.h"

static const char extents_sql[] =
    "SELECT traces, recordings, duration, parts IS NOT NULL"
    " FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (run_id, place)"
    " LEFT JOIN store.run USING (run_id), store.run_extent(run) ORDER BY place";

static const char disputed_sql[] =
    "SELECT count(*) FROM store.run WHERE run_id = ANY ($1)"
    " AND EXISTS (SELECT FROM store.uploads_of(run) WHERE labels ->> 'model' <> run.model)";

static void read_extent(const struct td_row *row, void *item)
{
    *(struct td_run_extent *)item = (struct td_run_extent){.traces = td_row_int(row, 0),
                                                           .recordings = td_row_int(row, 1),
                                                           .duration = td_row_double(row, 2),
                                                           .declares_parts = td_row_bool(row, 3)};
}

GArray *td_select_run_extents(PGconn *db, const GArray *run_ids, struct td_error *err)
{
    static const struct td_row_type extent_row = {sizeof(struct td_run_extent), read_extent};
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select(db, extents_sql, TD_PARAMS(ids->str), &extent_row, NULL, err);
}

bool td_count_disputed_runs(PGconn *db, const GArray *run_ids, int64_t *count, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    g_autoptr(PGresult) found = td_db_query(db, disputed_sql, TD_PARAMS(ids->str), err);
    if (found)
        *count = td_db_int(found, 0, 0);
    return found != NULL;
}
