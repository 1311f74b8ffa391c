#include "store/profiles.h"

#include "store/array.h"

/* A fresh trace has no statistics, so each query looks a trace's rows up by index. */
#define TRACES                                                    \
    "unnest($1::bigint[]) WITH ORDINALITY AS run (run_id, place)" \
    " JOIN store.run_trace part USING (run_id)"
#define OF_PROCESS "trace_id = part.trace_id AND event = $2 AND process IN ($3, $4)"

static const char sampled_sql[] =
    "SELECT place - 1, event, coalesce(canonical_name, event), process, sum(period),"
    "  sum(samples * 1e9 / nullif(frequency, 0)), count(*) FILTER (WHERE call_stack = 'fp')"
    " FROM " TRACES ","
    " LATERAL (SELECT * FROM store.profile_process WHERE trace_id = part.trace_id OFFSET 0) AS cost"
    " LEFT JOIN LATERAL (SELECT CASE WHEN name = event THEN canonical_name END, frequency, "
    "call_stack"
    "  FROM store.perf_event WHERE trace_id = part.trace_id AND event IN (name, combined_name)"
    "  ORDER BY event_type_id LIMIT 1) AS recorded (canonical_name) ON true"
    " GROUP BY 1, 2, 3, 4 ORDER BY 2, 4, 1";

#define SITES                                                   \
    TRACES ", LATERAL (SELECT * FROM tracedock.allocation_site" \
           " WHERE trace_id = part.trace_id AND kind IN ('malloc', 'mmap') OFFSET 0) AS site"

static const char allocating_sql[] =
    "SELECT place - 1, kind, kind, process, sum(live_bytes), 0, 0 FROM " SITES
    " WHERE process IS NOT NULL GROUP BY 1, 2, 4 ORDER BY 2, 4, 1";

#define SITE_COSTS(bytes)                                                            \
    "SELECT place - 1, library, function, " bytes ", " bytes ", 0, 0, 0 FROM " SITES \
    " WHERE kind = $2 AND process IN ($3, $4)"

static const char *const cost_sql[] = {
    /* Most functions are too small to matter, and hundreds of runs would fill memory with them. */
    [TD_FUNCTION_COSTS] =
        "SELECT place - 1, library, function, self_period, total_period, 0, 0, 0 FROM " TRACES ","
        " LATERAL (SELECT * FROM store.any_profile_function WHERE " OF_PROCESS
        " AND total_period >="
        "  (SELECT sum(period) / 10000 FROM store.profile_process WHERE " OF_PROCESS ")"
        "  OFFSET 0) AS cost",
    /* Among plain rows, only a root knows its event and process. Each trace's rows are sorted by
     * themselves, since those of all would not fit in memory. */
    [TD_CALL_TREES] =
        "SELECT place - 1, library, function, period, 0, node_id, coalesce(parent_id, -1),"
        "  folded_period FROM " TRACES ", LATERAL (WITH RECURSIVE node AS ("
        "   SELECT * FROM store.any_profile_node WHERE " OF_PROCESS
        "   UNION ALL SELECT callee.* FROM node, LATERAL (SELECT * FROM store.profile_node"
        "    WHERE trace_id = node.trace_id AND parent_id = node.node_id OFFSET 0) AS callee"
        "   WHERE node.parent_id IS NULL OR node.event IS NULL)"
        "  SELECT * FROM node ORDER BY node_id OFFSET 0) AS tree",
    [TD_LIVE_BYTES] = SITE_COSTS("live_bytes"),
    [TD_ALLOCATED_BYTES] = SITE_COSTS("allocated_bytes"),
    [TD_SLICE_TIMES] =
        "SELECT place - 1, '', name, value, value, 0, 0, 0 FROM " TRACES ","
        " LATERAL (SELECT * FROM store.cost WHERE trace_id = part.trace_id AND kind = 'slice'"
        "  AND measure = $2 AND coalesce($3::text, $4) IS NULL OFFSET 0) AS cost",
};

static const char lines_sql[] =
    "WITH run AS (SELECT run_id, role, weight / sum(weight) OVER (PARTITION BY role) AS share"
    "  FROM unnest($1::bigint[], $8::integer[], $9::float8[]) AS run (run_id, role, weight))"
    " SELECT role, source_file, line,"
    "  sum(share * CASE WHEN $10::boolean THEN total_period ELSE self_period END) AS cost"
    " FROM run JOIN store.run_trace part USING (run_id),"
    " LATERAL (SELECT * FROM store.any_profile_line WHERE " OF_PROCESS
    "  AND library = $5 AND function IN ($6, $7) OFFSET 0) AS line"
    " GROUP BY 1, 2, 3 ORDER BY cost DESC, line LIMIT 400";

static void read_process(const struct td_row *row, void *item)
{
    *(struct td_process_cost *)item =
        (struct td_process_cost){.run = (guint)td_row_int(row, 0),
                                 .measure = td_row_text(row, 1),
                                 .canonical_name = td_row_text(row, 2),
                                 .process = td_row_text(row, 3),
                                 .value = td_row_double(row, 4),
                                 .sampled_ns = td_row_double(row, 5),
                                 .by_frame_pointers = td_row_int(row, 6) > 0};
}

static GArray *select_processes(PGconn *db, const char *sql, const GArray *runs,
                                GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type process_row = {sizeof(struct td_process_cost), read_process};
    g_autoptr(GString) ids = td_array_of_runs(runs);
    return td_db_select(db, sql, TD_PARAMS(ids->str), &process_row, texts, err);
}

GArray *td_select_sampled_processes(PGconn *db, const GArray *runs, GStringChunk *texts,
                                    struct td_error *err)
{
    return select_processes(db, sampled_sql, runs, texts, err);
}

GArray *td_select_allocating_processes(PGconn *db, const GArray *runs, GStringChunk *texts,
                                       struct td_error *err)
{
    return select_processes(db, allocating_sql, runs, texts, err);
}

struct cost_user {
    void (*use)(void *context, const struct td_stored_cost *cost);
    void *context;
};

static void read_cost(void *context, const PGresult *result)
{
    const struct cost_user *user = context;
    struct td_row row = {.result = result};
    user->use(user->context, &(struct td_stored_cost){.run = (guint)td_row_int(&row, 0),
                                                      .library = PQgetvalue(result, 0, 1),
                                                      .name = PQgetvalue(result, 0, 2),
                                                      .self = td_row_double(&row, 3),
                                                      .total = td_row_double(&row, 4),
                                                      .node = td_row_int(&row, 5),
                                                      .parent = td_row_int(&row, 6),
                                                      .folded = td_row_double(&row, 7)});
}

bool td_each_cost(PGconn *db, enum td_cost_source source, const struct td_cost_query *query,
                  void (*use)(void *context, const struct td_stored_cost *cost), void *context,
                  struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_runs(query->runs);
    return td_db_each_row(db, cost_sql[source],
                          TD_PARAMS(ids->str, query->measure, query->process, query->old_process),
                          read_cost, &(struct cost_user){use, context}, err);
}

static void read_line(const struct td_row *row, void *item)
{
    *(struct td_line_cost *)item =
        (struct td_line_cost){(enum td_stored_role)td_row_int(row, 0), td_row_text(row, 1),
                              td_row_int(row, 2), td_row_double(row, 3)};
}

GArray *td_select_line_costs(PGconn *db, const struct td_line_query *query, GStringChunk *texts,
                             struct td_error *err)
{
    static const struct td_row_type line_row = {sizeof(struct td_line_cost), read_line};
    const GArray *runs = query->of.runs;
    g_autoptr(GString) ids = td_array_of_runs(runs), roles = td_array_new(),
                       weights = td_array_new();
    for (guint i = 0; i < runs->len; i++) {
        td_array_add_int(roles, g_array_index(runs, struct td_weighted_run, i).role);
        td_array_add_double(weights, g_array_index(runs, struct td_weighted_run, i).weight);
    }
    return td_db_select(db, lines_sql,
                        TD_PARAMS(ids->str, query->of.measure, query->of.process,
                                  query->of.old_process, query->library, query->function,
                                  query->old_name, roles->str, weights->str,
                                  TD_BOOL_PARAM(query->with_callees)),
                        &line_row, texts, err);
}
