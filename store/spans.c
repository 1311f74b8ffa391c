#include "store/spans.h"

/* That budget takes 0.1 to 0.2 s. */
static const char longest_sql[] = "SELECT * FROM store.longest_spans($1, $2, 40000)";

/* Defined metrics are left out, since they may be another project's. */
static const char summed_sql[] =
    "SELECT subject, name, count, split.dur, running, runnable, io, blocked, sleeping, gpu, wait.*"
    " FROM (SELECT *, row_number() OVER (PARTITION BY subject ORDER BY dur DESC, name) AS place"
    "  FROM store.wait_split WHERE trace_id = $1 AND dur > 0"
    "  AND store.wait_subject_name(subject) IN ('startup', 'frame', 'slice')) AS split"
    " LEFT JOIN LATERAL (SELECT dur, waker, process, thread, slice,"
    "  origin, origin_process, origin_thread, origin_slice FROM store.wait_cause"
    "  WHERE trace_id = $1 AND split_id = split.split_id ORDER BY dur DESC LIMIT 1) AS wait ON true"
    " WHERE place <= $2"
    " ORDER BY array_position('{startup,frame}', store.wait_subject_name(subject)), place";

static void read_parts(const struct td_row *row, int first, int64_t whole,
                       double parts[TD_WAIT_PARTS])
{
    for (int part = 0; part < TD_PART_NOT_RECORDED; part++) {
        parts[part] = td_row_double(row, first + part);
        whole -= td_row_int(row, first + part);
    }
    parts[TD_PART_NOT_RECORDED] = (double)whole;
}

static void read_long_span(const struct td_row *row, void *item)
{
    struct td_long_span *span = item;
    *span = (struct td_long_span){.is_frame = td_row_bool(row, 0),
                                  .name = td_row_text(row, 1),
                                  .ts = td_row_int(row, 2),
                                  .dur = td_row_int(row, 3),
                                  .is_late = td_row_bool(row, 4),
                                  .process = td_row_text(row, 5),
                                  .thread = td_row_text(row, 6),
                                  .tid = td_row_int(row, 7),
                                  .is_split = td_row_text(row, 8) != NULL};
    read_parts(row, 8, span->dur, span->parts);
}

static GArray *select_longest(const struct td_trace_scope *scope, const char *sql,
                              const struct td_row_type *type, int most, struct td_error *err)
{
    return td_db_select(scope->db, sql, TD_PARAMS(scope->trace_id, TD_INT_PARAM(most)), type,
                        scope->texts, err);
}

GArray *td_select_longest_spans(const struct td_trace_scope *scope, int most, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_long_span), read_long_span};
    return select_longest(scope, longest_sql, &type, most, err);
}

static void read_summed_spans(const struct td_row *row, void *item)
{
    struct td_summed_spans *sum = item;
    *sum = (struct td_summed_spans){.subject = (enum td_wait_subject)td_row_int(row, 0),
                                    .name = td_row_text(row, 1),
                                    .count = td_row_int(row, 2),
                                    .dur = td_row_int(row, 3),
                                    .waited = td_row_int(row, 10),
                                    .waker = td_row_waker(row, 11),
                                    .origin = td_row_waker(row, 15)};
    read_parts(row, 4, sum->dur, sum->parts);
}

GArray *td_select_summed_spans(const struct td_trace_scope *scope, int most, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_summed_spans), read_summed_spans};
    return select_longest(scope, summed_sql, &type, most, err);
}
