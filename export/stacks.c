#include "export/stacks.h"

#include "codec/metrics/names.h"
#include "store/outcome.h"

#include <inttypes.h>

/* Stands for the callees that a roll-up left out. */
#define CUT_SHORT "[cut short]"

static const char frames_sql[] =
    "SELECT frame_id, CASE WHEN offset_to_vaddr IS NOT NULL THEN name END, path"
    " FROM store.perf_frame WHERE trace_id = $1";

/* A fresh trace has no statistics, so these look up by index in place of joining. Events come in
 * the recording's order, or once that has expired by name. */
static const char detail_sql[] =
    "SELECT event, process, period, (SELECT to_json(frame_ids) FROM store.perf_chain"
    "  WHERE trace_id = $1 AND callchain_id = weight.callchain_id)"
    " FROM (SELECT event, process, callchain_id, sum(period) AS period FROM tracedock.perf_weight"
    "  WHERE trace_id = $1 GROUP BY 1, 2, 3) AS weight"
    " ORDER BY array_position(ARRAY(SELECT report_value FROM store.perf_report"
    "  WHERE trace_id = $1 ORDER BY id), event), event";

/* The same two for the profiles that plugins take. */
static const char plugin_frames_sql[] =
    "SELECT frame_id, name, path FROM store.stack_frame WHERE trace_id = $1"
    " AND EXISTS (SELECT FROM store.stack_weight WHERE trace_id = $1)";
static const char plugin_detail_sql[] =
    "SELECT event, process, period, (SELECT to_json(frame_ids) FROM store.stack"
    "  WHERE trace_id = $1 AND callchain_id = weight.callchain_id)"
    " FROM store.stack_weight AS weight WHERE trace_id = $1 ORDER BY event";

static const char roll_up_sql[] =
    "SELECT event, process, period - folded_period, to_json(stack), to_json(libraries),"
    " folded_period FROM tracedock.profile_stack WHERE trace_id = $1 ORDER BY event";

enum column {
    EVENT,
    PROCESS,
    PERIOD,
    STACK,
    LIBRARIES,
    CUT_PERIOD
};

struct frame {
    uint32_t name;
    bool is_stub;
};

struct reader {
    const struct td_stack_filter *filter;
    enum td_side side;
    struct td_calls *profile;
    struct td_arena scratch;
    struct td_map frames;  /* the current trace's, by frame id */
    struct td_dict events; /* all that were seen, for the error message */
    struct td_run_trace trace;
    uint64_t rows, stacks; /* before and after the filter */
};

/* Beyond the range of int64_t it gives the nearest end. */
static int64_t number(const PGresult *row, int column)
{
    return g_ascii_strtoll(PQgetvalue(row, 0, column), NULL, 10);
}

/* Addresses differ from build to build, so code without a symbol goes by its library. */
static uint32_t frame_name(struct reader *reader, const char *function, const char *library)
{
    if (!g_str_equal(function, TD_UNKNOWN_NAME))
        return td_calls_name(reader->profile, function);
    g_autofree char *name = g_strdup_printf(*library == '[' ? "%s" : "[%s]", library);
    return td_calls_name(reader->profile, name);
}

static void read_frame(void *context, const PGresult *row)
{
    struct reader *reader = context;
    struct td_bytes function = td_stable_function(&reader->scratch, td_str(PQgetvalue(row, 0, 1)));
    struct td_bytes library = td_stable_library(&reader->scratch, td_str(PQgetvalue(row, 0, 2)));
    g_autofree char *function_text = g_strndup((const char *)function.data, function.size);
    g_autofree char *library_text = g_strndup((const char *)library.data, library.size);
    *(struct frame *)td_map_put(&reader->frames, 0, number(row, 0)) = (struct frame){
        frame_name(reader, function_text, library_text), td_bytes_is(library, TD_STUB_LIBRARY)};
    td_arena_reset(&reader->scratch);
}

/* The node of a row's process, or 0 if the filter leaves the row out. */
static uint32_t find_process(struct reader *reader, const PGresult *row)
{
    const struct td_stack_filter *filter = reader->filter;
    const char *event = PQgetvalue(row, 0, EVENT), *process = PQgetvalue(row, 0, PROCESS);
    reader->rows++;
    td_dict_put(&reader->events, td_str(event), NULL);
    if (filter->event && !g_str_equal(filter->event, event))
        return 0;
    /* A run in which the process took no sample still counts as a run. */
    uint32_t root = td_calls_root(reader->profile, event, reader->side, reader->trace.run_id);
    if (filter->process && !g_pattern_match_simple(filter->process, process))
        return 0;
    reader->stacks++;
    return td_calls_child(reader->profile, root, td_calls_name(reader->profile, process));
}

static void add_below(struct reader *reader, uint32_t node, const char *name, int64_t period)
{
    struct td_calls *profile = reader->profile;
    if (period)
        td_calls_add(profile, td_calls_child(profile, node, td_calls_name(profile, name)),
                     reader->side, period);
}

static void read_detail(void *context, const PGresult *row)
{
    struct reader *reader = context;
    uint32_t node = find_process(reader, row);
    if (!node)
        return;
    g_autoptr(cJSON) frame_ids = cJSON_Parse(PQgetvalue(row, 0, STACK));
    if (!frame_ids || !frame_ids->child) {
        add_below(reader, node, TD_UNKNOWN_NAME, number(row, PERIOD));
        return;
    }
    for (const cJSON *id = frame_ids->child; id; id = id->next) {
        const struct frame *frame = td_map_find(&reader->frames, 0, id->valueint);
        if (frame && frame->is_stub && !id->next && id != frame_ids->child)
            break;
        node =
            td_calls_child(reader->profile, node,
                           frame ? frame->name : td_calls_name(reader->profile, TD_UNKNOWN_NAME));
    }
    td_calls_add(reader->profile, node, reader->side, number(row, PERIOD));
}

static void read_roll_up(void *context, const PGresult *row)
{
    struct reader *reader = context;
    uint32_t node = find_process(reader, row);
    if (!node)
        return;
    g_autoptr(cJSON) functions = cJSON_Parse(PQgetvalue(row, 0, STACK));
    g_autoptr(cJSON) libraries = cJSON_Parse(PQgetvalue(row, 0, LIBRARIES));
    for (const cJSON *function = functions->child, *library = libraries->child; function && library;
         function = function->next, library = library->next)
        node = td_calls_child(reader->profile, node,
                              frame_name(reader, function->valuestring, library->valuestring));
    td_calls_add(reader->profile, node, reader->side, number(row, PERIOD));
    add_below(reader, node, CUT_SHORT, number(row, CUT_PERIOD));
}

static bool read_trace(PGconn *db, struct reader *reader, struct td_stack_sources *sources,
                       struct td_error *err)
{
    g_autofree char *id = g_strdup_printf("%" PRId64, reader->trace.trace_id);
    reader->rows = 0;
    if (!td_db_begin_reading(db, err) ||
        !td_db_each_row(db, frames_sql, TD_PARAMS(id), read_frame, reader, err) ||
        !td_db_each_row(db, detail_sql, TD_PARAMS(id), read_detail, reader, err) ||
        !td_db_each_row(db, plugin_frames_sql, TD_PARAMS(id), read_frame, reader, err) ||
        !td_db_each_row(db, plugin_detail_sql, TD_PARAMS(id), read_detail, reader, err))
        return false;
    if (!reader->rows) {
        if (!td_db_each_row(db, roll_up_sql, TD_PARAMS(id), read_roll_up, reader, err))
            return false;
        sources->roll_ups += reader->rows > 0;
    }
    sources->traces += reader->rows > 0;
    return td_db_commit(db, err);
}

static bool fail_without_stacks(const struct reader *reader, struct td_error *err)
{
    const char *event = reader->filter->event;
    if (!td_dict_count(&reader->events))
        return td_fail(err, TD_E_NOT_FOUND, "the traces hold no CPU samples");
    if (!event || td_dict_find(&reader->events, td_str(event)))
        return td_fail(err, TD_E_NOT_FOUND, "no sampled process is named \"%s\"",
                       reader->filter->process);
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < td_dict_count(&reader->events); i++)
        g_string_append_printf(known, "%s%.*s", i ? ", " : "",
                               TD_BYTES_ARG(td_dict_key(td_dict_at(&reader->events, i))));
    return td_fail(err, TD_E_NOT_FOUND, "no samples of \"%s\"; the events are %s", event,
                   known->str);
}

bool td_read_stacks(PGconn *db, const GArray *traces, const struct td_stack_filter *filter,
                    enum td_side side, struct td_calls *profile, struct td_stack_sources *sources,
                    struct td_error *err)
{
    struct reader reader = {.filter = filter,
                            .side = side,
                            .profile = profile,
                            .scratch = td_arena_make(profile->heap),
                            .events = td_dict_make(profile->heap, 0)};
    *sources = (struct td_stack_sources){0};
    bool ok = true;
    for (guint i = 0; ok && i < traces->len; i++) {
        struct td_heap *heap = td_heap_new(UINT64_MAX);
        reader.frames = td_map_make(heap, sizeof(struct frame));
        reader.trace = g_array_index(traces, struct td_run_trace, i);
        ok = read_trace(db, &reader, sources, err);
        td_heap_free(heap);
    }
    td_db_rollback(db);
    td_calls_finish(profile);
    return ok && (reader.stacks || fail_without_stacks(&reader, err));
}
