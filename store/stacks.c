#include "store/stacks.h"

#include "base/json.h"
#include "codec/metrics/profile.h"
#include "store/array.h"

static const char frames_sql[] =
    "SELECT layout, frame_id, function, path, source_file, line, inlined FROM store.any_frame"
    " WHERE trace_id = $1";

/* A fresh trace has no statistics, so these look up by index in place of joining. Events come in
 * the recording's order, or once that has expired by name; those that sum a hybrid CPU's first. */
#define IS_NOT_COMBINED                                              \
    "event <> ALL (ARRAY(SELECT combined_name FROM store.perf_event" \
    "  WHERE trace_id = $1 AND combined_name IS NOT NULL))"
static const char detail_sql[] =
    "SELECT event, process, period, frame_ids, layout, cut_short"
    " FROM (SELECT source, event, process, callchain_id, sum(period) AS period"
    "  FROM store.any_weight WHERE trace_id = $1 GROUP BY 1, 2, 3, 4) AS weight"
    " LEFT JOIN LATERAL (SELECT frame_ids, layout, cut_short FROM store.any_stack"
    "  WHERE trace_id = $1 AND source = weight.source AND callchain_id = weight.callchain_id"
    "  OFFSET 0) AS stack ON true"
    " ORDER BY source <> 'perf', " IS_NOT_COMBINED ","
    " array_position(ARRAY(SELECT report_value FROM store.perf_report"
    "  WHERE trace_id = $1 ORDER BY id), event), event";

static const char roll_up_sql[] =
    "SELECT event, process, period - folded_period, to_json(stack), to_json(libraries),"
    " folded_period FROM tracedock.profile_stack WHERE trace_id = $1"
    " ORDER BY " IS_NOT_COMBINED ", event";

/* An event that sums a hybrid CPU's repeats their samples. */
static const char counts_sql[] =
    "SELECT (SELECT sum(samples) FROM store.profile_process"
    "  WHERE trace_id = $1 AND " IS_NOT_COMBINED "),"
    " sum(count) FILTER (WHERE kind = 'lost_events' AND subject = 'perf'),"
    " sum(count) FILTER (WHERE kind = 'absurd_periods'),"
    " sum(count) FILTER (WHERE kind = 'lost_events' AND starts_with(subject, 'perf: stopped'))"
    " FROM store.quality WHERE trace_id = $1";

/* The columns of the query for frames, and of those for weights. */
enum {
    FRAME_LAYOUT,
    FRAME_ID,
    FUNCTION,
    PATH,
    SOURCE_FILE,
    LINE,
    INLINED
};
enum {
    EVENT,
    PROCESS,
    PERIOD,
    STACK,
    LIBRARIES, /* of a roll-up */
    CUT_PERIOD,
    LAYOUT = LIBRARIES, /* of detail */
    CUT_SHORT
};

static const struct td_stored_frame missing_callers = {
    .id = -1, .function = TD_MISSING_CALLERS, .path = TD_MISSING_CALLERS, .source_file = ""};

static int64_t unique_id(int64_t layout, int64_t frame_id)
{
    return layout << 32 | frame_id;
}

struct visit {
    const struct td_stack_visitor *visitor;
    GArray *frame_ids; /* of the current row */
    enum td_stack_source source;
};

static void read_frame(void *context, const PGresult *row)
{
    const struct td_stack_visitor *visitor = ((struct visit *)context)->visitor;
    struct td_stored_frame frame = {
        .id = unique_id(td_db_int(row, 0, FRAME_LAYOUT), td_db_int(row, 0, FRAME_ID)),
        .function = PQgetvalue(row, 0, FUNCTION),
        .path = PQgetvalue(row, 0, PATH),
        .source_file = PQgetvalue(row, 0, SOURCE_FILE),
        .line = td_db_int(row, 0, LINE),
        .inlined = *PQgetvalue(row, 0, INLINED) == 't'};
    visitor->frame(visitor->context, &frame);
}

static struct td_stack_weight read_weight(const PGresult *row)
{
    return (struct td_stack_weight){.event = PQgetvalue(row, 0, EVENT),
                                    .process = PQgetvalue(row, 0, PROCESS),
                                    .period = td_db_int(row, 0, PERIOD)};
}

static void read_detail(void *context, const PGresult *row)
{
    struct visit *visit = context;
    g_array_set_size(visit->frame_ids, 0);
    if (*PQgetvalue(row, 0, CUT_SHORT) == 't')
        g_array_append_vals(visit->frame_ids, &missing_callers.id, 1);
    const char *ids = PQgetvalue(row, 0, STACK);
    for (int64_t id = 0, layout = td_db_int(row, 0, LAYOUT); td_array_next_int(&ids, &id);) {
        id = unique_id(layout, id);
        g_array_append_val(visit->frame_ids, id);
    }

    struct td_stack_weight weight = read_weight(row);
    weight.frame_ids = (const int64_t *)visit->frame_ids->data;
    weight.depth = visit->frame_ids->len;
    visit->source = TD_FROM_DETAIL;
    visit->visitor->detail(visit->visitor->context, &weight);
}

/* Borrows the strings of a JSON array. */
static GPtrArray *strings_of(const cJSON *array)
{
    GPtrArray *strings = g_ptr_array_new();
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, array)
        g_ptr_array_add(strings, item->valuestring);
    return strings;
}

static void read_roll_up(void *context, const PGresult *row)
{
    struct visit *visit = context;
    g_autoptr(cJSON) function_json = cJSON_Parse(PQgetvalue(row, 0, STACK));
    g_autoptr(cJSON) library_json = cJSON_Parse(PQgetvalue(row, 0, LIBRARIES));
    g_autoptr(GPtrArray) functions = strings_of(function_json);
    g_autoptr(GPtrArray) libraries = strings_of(library_json);

    struct td_stack_weight weight = read_weight(row);
    weight.functions = (const char *const *)functions->pdata;
    weight.libraries = (const char *const *)libraries->pdata;
    weight.depth = MIN(functions->len, libraries->len);
    weight.cut_period = td_db_int(row, 0, CUT_PERIOD);
    visit->source = TD_FROM_ROLL_UP;
    visit->visitor->roll_up(visit->visitor->context, &weight);
}

static bool read_rows(PGconn *db, const char *id, struct visit *visit, struct td_error *err)
{
    visit->visitor->frame(visit->visitor->context, &missing_callers);
    int64_t has_detail = 0;
    if (!visit->visitor->skips_detail &&
        !td_db_ask_int(db, "SELECT store.has_weights($1)::int", TD_PARAMS(id), &has_detail, err))
        return false;
    if (!has_detail)
        return td_db_each_row(db, roll_up_sql, TD_PARAMS(id), read_roll_up, visit, err);
    return td_db_each_row(db, frames_sql, TD_PARAMS(id), read_frame, visit, err) &&
           td_db_each_row(db, detail_sql, TD_PARAMS(id), read_detail, visit, err);
}

bool td_store_count_samples(PGconn *db, int64_t trace_id, struct td_sample_counts *counts,
                            struct td_error *err)
{
    g_autoptr(PGresult) sums = td_db_query(db, counts_sql, TD_PARAMS(TD_INT_PARAM(trace_id)), err);
    if (!sums)
        return false;
    counts->kept += (double)td_db_int(sums, 0, 0);
    counts->lost += (double)td_db_int(sums, 0, 1);
    counts->absurd_periods += td_db_int(sums, 0, 2);
    counts->stops += td_db_int(sums, 0, 3);
    return true;
}

bool td_store_visit_stacks(PGconn *db, int64_t trace_id, const struct td_stack_visitor *visitor,
                           enum td_stack_source *source, struct td_error *err)
{
    const char *id = TD_INT_PARAM(trace_id);
    g_autoptr(GArray) frame_ids = g_array_new(false, false, sizeof(int64_t));
    struct visit visit = {visitor, frame_ids, TD_NO_STACKS};
    bool ok = td_db_begin_reading(db, err) && read_rows(db, id, &visit, err);
    *source = visit.source;
    return td_db_end(db, ok, err);
}
