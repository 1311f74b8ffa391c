#include "store/subjects.h"

#include "store/rows.h"

static const char subject_sql[] =
    "SELECT spec ->> 'kind', spec ->> 'measure',"
    " coalesce(spec ->> 'process', spec #>> '{during,process}', spec #>> '{from,process}'),"
    " coalesce(spec ->> 'slice', spec #>> '{during,slice}'),"
    " spec ->> 'event', spec ->> 'function', spec ->> 'library'"
    " FROM store.metric_definition JOIN store.run USING (project)"
    " WHERE run_id = $1 AND name = $2 AND is_current";

static void read_subject(const struct td_row *row, void *item)
{
    *(struct td_metric_subject *)item = (struct td_metric_subject){.kind = td_row_text(row, 0),
                                                                   .measure = td_row_text(row, 1),
                                                                   .process = td_row_text(row, 2),
                                                                   .slice = td_row_text(row, 3),
                                                                   .event = td_row_text(row, 4),
                                                                   .function = td_row_text(row, 5),
                                                                   .library = td_row_text(row, 6)};
}

bool td_select_metric_subject(PGconn *db, int64_t run_id, const char *metric, GStringChunk *texts,
                              struct td_metric_subject *subject, struct td_error *err)
{
    static const struct td_row_type subject_row = {sizeof(struct td_metric_subject), read_subject};
    g_autoptr(GArray) rows = td_db_select(db, subject_sql, TD_PARAMS(TD_INT_PARAM(run_id), metric),
                                          &subject_row, texts, err);
    *subject = rows && rows->len ? g_array_index(rows, struct td_metric_subject, 0)
                                 : (struct td_metric_subject){0};
    return rows != NULL;
}
