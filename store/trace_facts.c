#include "store/trace_facts.h"

// clang-format off
/* Traces join runs by their content, and results by their upload. */
#define ITS_RUNS                                                               \
    "store.run WHERE project = $2 AND run_id = ANY (ARRAY("                    \
    " SELECT run_id FROM store.run_trace JOIN store.trace USING (sha256)"      \
    " WHERE trace.trace_id = $1 UNION ALL"                                     \
    " SELECT run_id FROM store.run_result JOIN store.upload USING (upload_id)" \
    " WHERE trace_id = $1))"

static const char facts_sql[] =
    "SELECT format, sha256, detail, original,"
    " (SELECT min(dialect) FROM store.perf_header WHERE trace_id = $1),"
    " size, events, decoder_version, start_ts, end_ts, unfinished, expired,"
    " restore_command IS NOT NULL AND NOT row_counts ? 'result',"
    " (SELECT max(trace_id) FROM store.upload"
    "  WHERE sha256 = trace.sha256 AND project = $2 AND trace_id > $1),"
    " row_counts -> 'frame', row_counts -> 'slice', row_counts -> 'sched_slice',"
    " coalesce((row_counts -> 'perf_weight')::bigint, 0)"
    "  + coalesce((row_counts -> 'stack_weight')::bigint, 0), row_counts -> 'metric_overflow'"
    " FROM tracedock.trace WHERE trace_id = $1"
    " AND EXISTS (SELECT FROM store.upload WHERE trace_id = $1 AND project = $2)";

static const char uploads_sql[] =
    "SELECT count(*) OVER (), " TD_SECONDS_SQL("uploaded_at") ", source, labels - 'project'"
    " FROM store.upload WHERE trace_id = $1 AND project = $2"
    " ORDER BY uploaded_at DESC, upload_id LIMIT $3";

static const char runs_sql[] =
    "SELECT total, run_id, (run).build, (run).scenario, (run).model, (run).device, (run).branch,"
    " (run).commit, coalesce(store.run_flaw(run), store.run_fault(run, " TD_MAX_LOST_SHARE_SQL ")),"
    " ARRAY(SELECT trace_id FROM store.run_trace WHERE run_id = listed.run_id"
    "  AND sha256 <> (SELECT sha256 FROM store.trace WHERE trace_id = $1) ORDER BY 1)"
    " FROM (SELECT count(*) OVER () AS total, run_id, run FROM " ITS_RUNS
    "  ORDER BY run_id DESC LIMIT $3) AS listed ORDER BY run_id DESC";

static const char verdicts_sql[] =
    "WITH own AS MATERIALIZED (SELECT array_agg(DISTINCT build) FILTER (WHERE build IS NOT NULL)"
    "  AS builds, array_agg(run_id) AS run_ids FROM " ITS_RUNS "),"
    " listed AS (SELECT count(*) OVER (), verdict_id, " TD_SECONDS_SQL("decided_at") ", verdict,"
    "  candidate, array_to_string(baseline, ', '), candidate = ANY (builds) AS is_candidate"
    " FROM store.verdict, own"
    " WHERE project = $2 AND (candidate = ANY (builds) OR baseline && builds)"
    " ORDER BY is_candidate DESC, verdict_id DESC LIMIT $3)"
    " SELECT listed.*, is_candidate AND NOT run_ids && ARRAY(SELECT store.runs_seen_by(verdict_id))"
    " FROM listed, own ORDER BY is_candidate DESC, verdict_id DESC";

static const char defects_sql[] =
    "SELECT kind, sum(count), (array_agg(subject ORDER BY count DESC, subject))[1], count(*)"
    " FROM store.quality WHERE trace_id = $1 AND count > 0 GROUP BY kind ORDER BY kind";
// clang-format on

static void read_facts(const struct td_row *row, void *item)
{
    *(struct td_trace_facts *)item = (struct td_trace_facts){
        .format = td_row_text(row, 0),
        .sha256 = td_row_text(row, 1),
        .detail = td_row_text(row, 2),
        .original = td_row_text(row, 3),
        .perf_dialect = td_row_text(row, 4),
        .size = td_row_int(row, 5),
        .events = td_row_int(row, 6),
        .decoder_version = td_row_int(row, 7),
        .start_ts = td_row_int(row, 8),
        .end_ts = td_row_int(row, 9),
        .is_unfinished = td_row_bool(row, 10),
        .is_expired = td_row_bool(row, 11),
        .lacks_events = td_row_bool(row, 12),
        .successor_id = td_row_int(row, 13),
        .frames = td_row_int(row, 14),
        .slices = td_row_int(row, 15),
        .switches = td_row_int(row, 16),
        .stacks = td_row_int(row, 17),
        .overflow_metrics = td_row_int(row, 18),
    };
}

bool td_select_trace_facts(const struct td_trace_scope *scope, struct td_trace_facts *facts,
                           struct td_error *err)
{
    static const struct td_row_type type = {sizeof *facts, read_facts};
    g_autoptr(GArray) found = td_db_select(
        scope->db, facts_sql, TD_PARAMS(scope->trace_id, scope->project), &type, scope->texts, err);
    if (!found)
        return false;
    if (!found->len)
        return td_fail(err, TD_E_NOT_FOUND, "there is no trace %s in this project",
                       scope->trace_id);
    *facts = g_array_index(found, struct td_trace_facts, 0);
    return true;
}

static GArray *select_first(const struct td_trace_scope *scope, const char *sql,
                            const struct td_row_type *type, int most, struct td_error *err)
{
    return td_db_select(scope->db, sql,
                        TD_PARAMS(scope->trace_id, scope->project, TD_INT_PARAM(most)), type,
                        scope->texts, err);
}

static void read_upload(const struct td_row *row, void *item)
{
    *(struct td_trace_upload *)item = (struct td_trace_upload){
        td_row_int(row, 0), td_row_int(row, 1), td_row_text(row, 2), td_row_text(row, 3)};
}

GArray *td_select_trace_uploads(const struct td_trace_scope *scope, int most, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_trace_upload), read_upload};
    return select_first(scope, uploads_sql, &type, most, err);
}

static void read_run(const struct td_row *row, void *item)
{
    *(struct td_trace_run *)item = (struct td_trace_run){.total = td_row_int(row, 0),
                                                         .run_id = td_row_int(row, 1),
                                                         .build = td_row_text(row, 2),
                                                         .scenario = td_row_text(row, 3),
                                                         .model = td_row_text(row, 4),
                                                         .device = td_row_text(row, 5),
                                                         .branch = td_row_text(row, 6),
                                                         .commit = td_row_text(row, 7),
                                                         .flaw = td_row_text(row, 8),
                                                         .other_traces = td_row_text(row, 9)};
}

GArray *td_select_trace_runs(const struct td_trace_scope *scope, int most, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_trace_run), read_run};
    return select_first(scope, runs_sql, &type, most, err);
}

static void read_verdict(const struct td_row *row, void *item)
{
    *(struct td_trace_verdict *)item =
        (struct td_trace_verdict){.total = td_row_int(row, 0),
                                  .verdict_id = td_row_int(row, 1),
                                  .decided_at = td_row_int(row, 2),
                                  .verdict = td_row_text(row, 3),
                                  .candidate = td_row_text(row, 4),
                                  .baseline = td_row_text(row, 5),
                                  .is_candidate = td_row_bool(row, 6),
                                  .is_of_other_runs = td_row_bool(row, 7)};
}

GArray *td_select_trace_verdicts(const struct td_trace_scope *scope, int most, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_trace_verdict), read_verdict};
    return select_first(scope, verdicts_sql, &type, most, err);
}

static void read_defect(const struct td_row *row, void *item)
{
    *(struct td_trace_defect *)item = (struct td_trace_defect){
        td_row_text(row, 0), td_row_double(row, 1), td_row_text(row, 2), td_row_int(row, 3)};
}

GArray *td_select_trace_defects(const struct td_trace_scope *scope, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_trace_defect), read_defect};
    return td_db_select(scope->db, defects_sql, TD_PARAMS(scope->trace_id), &type, scope->texts,
                        err);
}
