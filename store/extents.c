#include "store/extents.h"

#include "store/array.h"

static const char disputed_sql[] =
    "SELECT count(*) FROM store.run WHERE run_id = ANY ($1)"
    " AND EXISTS (SELECT FROM store.uploads_of(run) WHERE labels ->> 'model' <> run.model)";

bool td_count_disputed_runs(PGconn *db, const GArray *run_ids, int64_t *count, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_ask_int(db, disputed_sql, TD_PARAMS(ids->str), count, err);
}
