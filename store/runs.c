#include "store/runs.h"

#include "store/array.h"

static const char tallies_sql[] =
    "SELECT build, coalesce(scenario, ''), coalesce(model, ''), count(*), " TD_MICROSECONDS_SQL(
        "max(run_at)") " FROM store.run"
                       " WHERE project = $1 AND build = ANY ($2) AND ($3::text IS NULL OR scenario "
                       "= $3)"
                       " AND ($4::text IS NULL OR model = $4) GROUP BY 1, 2, 3";

static const char build_sql[] =
    "SELECT $2, store.build_commit($1, $2), store.build_branch($1, $2), " TD_MICROSECONDS_SQL(
        "min(run_at)") " FROM store.run WHERE project = $1 AND build = $2";

static const char branch_builds_sql[] = "SELECT build, commit, $2, " TD_MICROSECONDS_SQL(
    "first_at") " FROM store.builds_on($1, $2) ORDER BY place DESC";

static const char runs_sql[] =
    "SELECT run_id, build, scenario, model, device, store.run_fault(run, $5), "
    "store.run_config(run),"
    " " TD_MICROSECONDS_SQL(
        "run_at") ", traces, recordings, duration, parts IS NOT NULL,"
                  " (SELECT coalesce(bit_or((row_counts ?| '{slice,sched_slice}')::int"
                  "   + 2 * (row_counts ? 'process_memory')::int"
                  "   + 4 * (row_counts ? 'perf_sample')::int), 0)"
                  "  FROM store.run_trace JOIN store.trace USING (trace_id) WHERE run_id = "
                  "run.run_id)"
                  " FROM store.run, store.run_extent(run)"
                  " WHERE project = $1 AND build = ANY ($2) AND coalesce(scenario, '') = $3"
                  " AND coalesce(model, '') = $4";

static const char metrics_sql[] =
    "SELECT run_id, name, unit, direction, value FROM store.metrics_of_runs($1, $2,"
    " ARRAY(SELECT store.like_pattern(pattern) FROM unnest($3::text[]) AS pattern))";

static const char decoders_sql[] =
    "SELECT DISTINCT decoder_version FROM store.run_trace JOIN store.trace USING (trace_id)"
    " WHERE run_id = ANY ($1) ORDER BY 1";

static const char cut_runs_sql[] =
    "SELECT DISTINCT run_id FROM store.run_trace JOIN store.trace USING (trace_id)"
    " WHERE run_id = ANY ($1) AND expired AND row_counts ? 'metric_overflow'"
    " AND (row_counts -> 'metric')::bigint + (row_counts -> 'metric_overflow')::bigint"
    "  > (SELECT count(*) FROM store.any_metric WHERE trace_id = trace.trace_id)";

static const char uncounted_sql[] =
    "SELECT least(coalesce(div(sum(count), cardinality($1::bigint[])), 0), 4e18)"
    " FROM store.run_trace JOIN store.quality USING (trace_id)"
    " WHERE run_id = ANY ($1) AND kind = 'uncounted_time' AND subject = 'lost switch'";

/* A file that was rejected counts once for each run label, since the results of two runs can be
 * equal, and not at all if another upload has loaded it. The rejected parts of one run count once
 * together. */
static const char arrivals_sql[] =
    "SELECT (SELECT count(*) FROM store.run WHERE project = $4 AND build = $1"
    "  AND store.run_is_complete(run)"
    "  AND ($2::text IS NULL OR scenario = $2) AND ($3::text IS NULL OR model = $3)),"
    " (SELECT count(DISTINCT CASE WHEN parts > 1 THEN (scenario, model, device, run)::text"
    "  ELSE (coalesce(sha256, upload_id), run)::text END) FROM tracedock.upload AS bad"
    "  WHERE project = $4 AND build = $1 AND status = 'rejected'"
    "  AND ($2 IS NULL OR scenario = $2) AND ($3 IS NULL OR model = $3)"
    "  AND NOT EXISTS (SELECT FROM store.trace WHERE sha256 = bad.sha256 AND NOT expired))";

static void read_tally(const struct td_row *row, void *item)
{
    *(struct td_run_tally *)item = (struct td_run_tally){.build = td_row_text(row, 0),
                                                         .scenario = td_row_text(row, 1),
                                                         .model = td_row_text(row, 2),
                                                         .runs = td_row_int(row, 3),
                                                         .last_at = td_row_int(row, 4)};
}

GArray *td_select_run_tallies(PGconn *db, const struct td_gate_query *query,
                              const GPtrArray *builds, GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type tally_row = {sizeof(struct td_run_tally), read_tally};
    g_autoptr(GString) names = td_array_of_texts(builds);
    return td_db_select(db, tallies_sql,
                        TD_PARAMS(query->project, names->str, query->scenario, query->model),
                        &tally_row, texts, err);
}

static void read_build(const struct td_row *row, void *item)
{
    *(struct td_stored_build *)item = (struct td_stored_build){
        td_row_text(row, 0), td_row_text(row, 1), td_row_text(row, 2), td_row_int(row, 3)};
}

static const struct td_row_type build_row = {sizeof(struct td_stored_build), read_build};

bool td_locate_build(PGconn *db, const char *project, const char *name, GStringChunk *texts,
                     struct td_stored_build *out, struct td_error *err)
{
    g_autoptr(GArray) rows =
        td_db_select(db, build_sql, TD_PARAMS(project, name), &build_row, texts, err);
    if (rows)
        *out = g_array_index(rows, struct td_stored_build, 0);
    return rows != NULL;
}

GArray *td_select_branch_builds(PGconn *db, const char *project, const char *branch,
                                GStringChunk *texts, struct td_error *err)
{
    return td_db_select(db, branch_builds_sql, TD_PARAMS(project, branch), &build_row, texts, err);
}

static void read_run(const struct td_row *row, void *item)
{
    *(struct td_stored_run *)item =
        (struct td_stored_run){.id = td_row_int(row, 0),
                               .build = td_row_text(row, 1),
                               .scenario = td_row_text(row, 2),
                               .model = td_row_text(row, 3),
                               .device = td_row_text(row, 4),
                               .fault = td_row_text(row, 5),
                               .config = td_row_text(row, 6),
                               .contents = td_row_int(row, 12),
                               .run_at = td_row_int(row, 7),
                               .extent = {.traces = td_row_int(row, 8),
                                          .recordings = td_row_int(row, 9),
                                          .duration = td_row_double(row, 10),
                                          .declares_parts = td_row_bool(row, 11)}};
}

GArray *td_select_runs(PGconn *db, const struct td_run_query *query, GStringChunk *texts,
                       struct td_error *err)
{
    static const struct td_row_type run_row = {sizeof(struct td_stored_run), read_run};
    g_autoptr(GString) builds = td_array_of_texts(query->builds);
    g_autofree char *max_lost = g_strdup_printf("%g", query->max_lost_share);
    return td_db_select(
        db, runs_sql,
        TD_PARAMS(query->project, builds->str, query->scenario, query->model, max_lost), &run_row,
        texts, err);
}

struct metric_reader {
    td_metric_user *use;
    void *context;
};

static void read_metric(void *context, const PGresult *row)
{
    const struct metric_reader *reader = context;
    struct td_stored_metric metric = {.run_id = td_db_int(row, 0, 0),
                                      .name = PQgetvalue(row, 0, 1),
                                      .unit = PQgetvalue(row, 0, 2),
                                      .direction = PQgetvalue(row, 0, 3),
                                      .value = g_ascii_strtod(PQgetvalue(row, 0, 4), NULL)};
    reader->use(reader->context, &metric);
}

bool td_each_run_metric(PGconn *db, const struct td_metric_query *query, td_metric_user *use,
                        void *context, struct td_error *err)
{
    if (query->names && query->names->len == 0)
        return true;
    g_autoptr(GString) run_ids = td_array_of_ints(query->run_ids);
    g_autoptr(GString) names = query->names ? td_array_of_texts(query->names) : NULL;
    g_autoptr(GString) patterns = td_array_of_texts(query->patterns);
    return td_db_each_row(db, metrics_sql,
                          TD_PARAMS(run_ids->str, names ? names->str : NULL, patterns->str),
                          read_metric, &(struct metric_reader){use, context}, err);
}

static void read_core_event(const struct td_row *row, void *item)
{
    *(struct td_core_event *)item =
        (struct td_core_event){td_row_text(row, 0), td_row_text(row, 1)};
}

GArray *td_select_core_events(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                              struct td_error *err)
{
    static const char sql[] =
        "SELECT DISTINCT canonical_name, combined_name"
        " FROM store.run_trace JOIN store.perf_event USING (trace_id)"
        " WHERE run_id = ANY ($1::bigint[]) AND combined_name IS NOT NULL ORDER BY 1, 2";
    static const struct td_row_type event_row = {sizeof(struct td_core_event), read_core_event};
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select(db, sql, TD_PARAMS(ids->str), &event_row, texts, err);
}

static GArray *select_numbers(PGconn *db, const char *sql, const GArray *run_ids,
                              struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select_ints(db, sql, TD_PARAMS(ids->str), err);
}

GArray *td_select_decoder_versions(PGconn *db, const GArray *run_ids, struct td_error *err)
{
    return select_numbers(db, decoders_sql, run_ids, err);
}

GArray *td_select_cut_runs(PGconn *db, const GArray *run_ids, struct td_error *err)
{
    return select_numbers(db, cut_runs_sql, run_ids, err);
}

bool td_select_uncounted_time(PGconn *db, const GArray *run_ids, int64_t *ns, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_ask_int(db, uncounted_sql, TD_PARAMS(ids->str), ns, err);
}

bool td_count_arrivals(PGconn *db, const struct td_gate_query *query, const char *build,
                       struct td_arrivals *out, struct td_error *err)
{
    g_autoptr(PGresult) counts = td_db_query(
        db, arrivals_sql, TD_PARAMS(build, query->scenario, query->model, query->project), err);
    if (!counts)
        return false;
    *out =
        (struct td_arrivals){.runs = td_db_int(counts, 0, 0), .rejected = td_db_int(counts, 0, 1)};
    return true;
}

bool td_count_disputed_runs(PGconn *db, const GArray *run_ids, int64_t *count, struct td_error *err)
{
    static const char sql[] =
        "SELECT count(*) FROM store.run WHERE run_id = ANY ($1)"
        " AND EXISTS (SELECT FROM store.uploads_of(run) WHERE labels ->> 'model' <> run.model)";
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_ask_int(db, sql, TD_PARAMS(ids->str), count, err);
}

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
