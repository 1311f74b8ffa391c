#include "store/results.h"

#include "store/array.h"

static void read_kind(const struct td_row *row, void *item)
{
    *(struct td_result_kind *)item = (struct td_result_kind){.run_id = td_row_int(row, 0),
                                                             .name = td_row_text(row, 1),
                                                             .unit = td_row_text(row, 2),
                                                             .direction = td_row_text(row, 3),
                                                             .is_estimate = td_row_bool(row, 4)};
}

GArray *td_select_result_kinds(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                               struct td_error *err)
{
    static const char sql[] =
        "SELECT run_id, name, unit, direction, is_estimate FROM store.results_of_runs($1)";
    static const struct td_row_type kind_row = {sizeof(struct td_result_kind), read_kind};
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select(db, sql, TD_PARAMS(ids->str), &kind_row, texts, err);
}
