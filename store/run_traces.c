#include "store/run_traces.h"

#include "store/array.h"
#include "store/rows.h"

static void read_trace(const struct td_row *row, void *item)
{
    *(struct td_labelled_trace *)item = (struct td_labelled_trace){.run_id = td_row_int(row, 0),
                                                                   .run_label = td_row_text(row, 1),
                                                                   .trace_id = td_row_int(row, 2)};
}

GArray *td_select_labelled_traces(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                                  struct td_error *err)
{
    static const char sql[] =
        "SELECT run_id, label, trace_id FROM store.run LEFT JOIN store.run_trace USING (run_id)"
        " WHERE run_id = ANY ($1) ORDER BY 1, 3";
    static const struct td_row_type trace_row = {sizeof(struct td_labelled_trace), read_trace};
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select(db, sql, TD_PARAMS(ids->str), &trace_row, texts, err);
}
