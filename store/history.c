#include "store/history.h"

#include "store/array.h"

// clang-format off
#define RUN_COLUMNS(with_traces) \
    "run.run_id, " TD_SECONDS_SQL("run_at") ", run.build, scenario, model, run.device, label," \
    " ARRAY(SELECT DISTINCT trace_id FROM store.run_file" \
    "  WHERE " with_traces " AND run_id = run.run_id AND trace_id IS NOT NULL ORDER BY 1)"

static const char runs_sql[] =
    "SELECT " RUN_COLUMNS("true") ", store.run_fault(run, " TD_MAX_LOST_SHARE_SQL "), total"
    " FROM (SELECT run_id, count(*) OVER () AS total FROM store.run"
    "  WHERE project = $1 AND (build = $2 OR $2 = '' AND build IS NULL)"
    "  ORDER BY scenario, model, run_at DESC, run_id OFFSET $4 LIMIT $5) AS listed"
    " JOIN store.run USING (run_id) ORDER BY scenario, model, run_at DESC, run_id";

/* The ten builds before them are read too, as the peers of the first. */
static const char history_runs_sql[] =
    "SELECT " RUN_COLUMNS("run.build = $7") ", CASE WHEN NOT is_trusted THEN"
    "  coalesce(store.run_fault(run, " TD_MAX_LOST_SHARE_SQL "),"
    "   'it has another number of traces than its peers') END"
    " FROM store.detect_runs($1, $2, $3, $4, NULL, $5::bigint + 10, " TD_MAX_LOST_SHARE_SQL ", $6)"
    "  WITH ORDINALITY AS found JOIN store.run USING (run_id) ORDER BY ordinality";

/* `filter` chooses among all of the project's, and `kept` among those. Those that agree in `apart`
 * and in their place are one row. */
#define CHANGES_SQL(filter, kept, apart) \
    "WITH found AS (SELECT * FROM tracedock.change_point WHERE project = $1 AND " filter ")," \
    " placed AS MATERIALIZED (SELECT build, place AS position FROM (" \
    "  SELECT array_agg(build) AS builds, array_agg(commit) AS commits, array_agg(at) AS ats" \
    "  FROM (SELECT build, min(commit) AS commit, min(run_at) AS at FROM found GROUP BY build)" \
    "  AS one) AS listed, store.place_builds($1, builds, commits, ats, NULL))" \
    " SELECT branch, scenario, model, metric, unit, kind, verdict, build, previous_build," \
    " commit_range, before, after, coalesce(change_percent, 'NaN'), accepted, decoder_changed," \
    " is_undone, alike - 1, NOT EXISTS (SELECT FROM store.run WHERE project = $1" \
    "  AND (build, coalesce(scenario, ''), coalesce(model, ''))" \
    "   = (ranked.build, ranked.scenario, ranked.model)), count(*) OVER ()" \
    " FROM (SELECT *, count(*) OVER place AS alike," \
    "   row_number() OVER (place ORDER BY abs(change_percent) DESC, metric) AS rank" \
    "  FROM (SELECT *, kind = 'step' AND (CASE WHEN after > before THEN min(after) OVER since" \
    "     ELSE max(after) OVER since END - before) / nullif(after - before, 0) <= 0.1 IS TRUE" \
    "    AS is_undone FROM found JOIN placed USING (build) WINDOW since AS (" \
    "     PARTITION BY branch, scenario, model, metric, kind ORDER BY position DESC)) AS change" \
    "  WHERE " kept " WINDOW place AS (PARTITION BY branch, scenario, model, build, kind, verdict," \
    "   accepted, is_undone, " apart ")) AS ranked" \
    " WHERE rank = 1" \
    " ORDER BY position DESC, abs(change_percent) DESC, branch, scenario, model, metric"

#define LISTED_CHANGES_SQL(kept) \
    CHANGES_SQL("true", "($2 IS NULL OR build = $2) AND " kept, \
                "CASE WHEN $2 IS NOT NULL THEN metric END") " OFFSET $4 LIMIT $5"

static const char changes_sql[] = LISTED_CHANGES_SQL("true");
static const char open_changes_sql[] =
    LISTED_CHANGES_SQL("verdict <> 'improvement' AND NOT accepted AND NOT is_undone");
static const char history_changes_sql[] =
    CHANGES_SQL("(branch, scenario, model, metric) = ($2, $3, $4, $5)", "true", "metric");

static const char branches_sql[] =
    "SELECT branch, NULL, NULL FROM ("
    "  SELECT coalesce(branch, '') AS branch, bool_or(build = $2) IS TRUE AS has_build,"
    "   false AS is_known, count(*) AS runs"
    "  FROM store.run WHERE project = $1 AND build IS NOT NULL GROUP BY run.branch"
    "  UNION ALL SELECT branch, false, true, 0 FROM tracedock.known_branches($1)) AS named"
    " GROUP BY branch"
    " ORDER BY bool_or(has_build) DESC, bool_or(is_known) DESC, sum(runs) DESC, branch";

static const char settings_sql[] =
    "WITH setting AS ("
    "  SELECT scenario, model, bool_or(build = $4) IS TRUE AS has_build,"
    "   bool_or(coalesce(branch, '') = $2) AS has_branch,"
    "   coalesce(max(run_id) FILTER (WHERE build = $4), max(run_id)) AS newest"
    "  FROM store.run WHERE project = $1 AND build IS NOT NULL"
    "  GROUP BY scenario, model)"
    " SELECT NULL, coalesce(scenario, ''), coalesce(model, '') FROM setting"
    " ORDER BY has_build DESC, has_branch DESC, newest IN (SELECT run_id"
    "  FROM store.metrics_of_runs(ARRAY(SELECT newest FROM setting), ARRAY[$3], '{}')) DESC, 2, 3";

static const char builds_sql[] =
    "SELECT build, commit FROM store.branch_builds($1, $2, $3, $4, NULL) ORDER BY place DESC";

/* The view verdict_metric would unpack every metric of each verdict. A pass says nothing of a model
 * that had no baseline, unless a budget held it. */
static const char decisions_sql[] =
    "SELECT verdict_id, verdict, gated, accepted_by, reason, accepted_at > decided_at"
    " FROM unnest($5::text[]) WITH ORDINALITY AS given (build, place)"
    " LEFT JOIN LATERAL (SELECT verdict_id, decided_at, judged.*"
    "  FROM (SELECT * FROM store.verdict WHERE (project, candidate) = ($1, build)"
    "   ORDER BY verdict_id + 0 DESC OFFSET 0) AS newest, LATERAL ("
    "   SELECT whole ->> 'verdict' AS verdict, (whole -> 'gated')::boolean AS gated"
    "   FROM jsonb_path_query(result,"
    "    '$.metrics[*] ? (@.name == $name && @.scenario == $scenario"
    "      && (@.verdict == \"missing\" || @.models[*].model == $model"
    "       && (exists(@.budget) || @.verdict != \"pass\" && @.verdict != \"improvement\""
    "        || exists(@.models[*] ? (@.model == $model).baseline_values[0]))))',"
    "    jsonb_build_object('scenario', $2::text, 'model', $3::text, 'name', $4::text)) AS whole"
    "   UNION ALL SELECT brief_verdict[at], brief_gated[at]"
    "   FROM unnest(array_positions(brief_name, $4)) AS at WHERE brief_scenario[at] = $2"
    "    AND result -> 'runs' @> jsonb_build_array("
    "     jsonb_build_object('build', build, 'scenario', $2, 'model', $3))"
    "    AND (brief_verdict[at] NOT IN ('pass', 'improvement') OR result -> 'only_budgets' = 'true'"
    "     OR EXISTS (SELECT FROM jsonb_to_recordset(result -> 'runs')"
    "       AS run (build text, scenario text, model text)"
    "      WHERE (scenario, model) = ($2, $3) AND build <> given.build))) AS judged"
    "  LIMIT 1) AS latest ON true"
    " LEFT JOIN LATERAL (SELECT accepted_by, reason, accepted_at FROM store.acceptance"
    "  WHERE (project, build, metric) = ($1, given.build, $4) AND coalesce(scenario, $2) = $2"
    "  ORDER BY accepted_at DESC LIMIT 1) AS accepted ON true"
    " ORDER BY place";
// clang-format on

static void read_run(const struct td_row *row, void *item)
{
    *(struct td_run_summary *)item = (struct td_run_summary){.id = td_row_int(row, 0),
                                                             .run_at = td_row_int(row, 1),
                                                             .build = td_row_text(row, 2),
                                                             .scenario = td_row_text(row, 3),
                                                             .model = td_row_text(row, 4),
                                                             .device = td_row_text(row, 5),
                                                             .label = td_row_text(row, 6),
                                                             .traces = td_row_text(row, 7),
                                                             .fault = td_row_text(row, 8)};
}

static const struct td_row_type run_row = {sizeof(struct td_run_summary), read_run};

bool td_list_runs(const struct td_listing_query *query, struct td_listing *listing,
                  struct td_error *err)
{
    return td_db_list(query, runs_sql, &run_row, listing, err);
}

GArray *td_select_history_runs(const struct td_history_query *query, guint skipped, guint count,
                               const char *chosen, struct td_error *err)
{
    const struct td_track *track = &query->track;
    return td_db_select(query->db, history_runs_sql,
                        TD_PARAMS(track->project, track->branch, track->scenario, track->model,
                                  TD_INT_PARAM(count), TD_INT_PARAM(skipped), chosen),
                        &run_row, query->texts, err);
}

static void read_change(const struct td_row *row, void *item)
{
    *(struct td_listed_change *)item =
        (struct td_listed_change){.branch = td_row_text(row, 0),
                                  .scenario = td_row_text(row, 1),
                                  .model = td_row_text(row, 2),
                                  .metric = td_row_text(row, 3),
                                  .unit = td_row_text(row, 4),
                                  .kind = td_row_text(row, 5),
                                  .verdict = td_row_text(row, 6),
                                  .build = td_row_text(row, 7),
                                  .previous_build = td_row_text(row, 8),
                                  .commit_range = td_row_text(row, 9),
                                  .before = td_row_double(row, 10),
                                  .after = td_row_double(row, 11),
                                  .percent = td_row_double(row, 12),
                                  .is_accepted = td_row_bool(row, 13),
                                  .decoder_changed = td_row_bool(row, 14),
                                  .is_undone = td_row_bool(row, 15),
                                  .other_metrics = td_row_int(row, 16),
                                  .lacks_runs = td_row_bool(row, 17)};
}

static const struct td_row_type change_row = {sizeof(struct td_listed_change), read_change};

bool td_list_changes(const struct td_listing_query *query, struct td_listing *listing,
                     struct td_error *err)
{
    return td_db_list(query, changes_sql, &change_row, listing, err);
}

bool td_list_open_changes(const struct td_listing_query *query, struct td_listing *listing,
                          struct td_error *err)
{
    return td_db_list(query, open_changes_sql, &change_row, listing, err);
}

GArray *td_select_history_changes(const struct td_history_query *query, struct td_error *err)
{
    const struct td_track *track = &query->track;
    return td_db_select(
        query->db, history_changes_sql,
        TD_PARAMS(track->project, track->branch, track->scenario, track->model, query->metric),
        &change_row, query->texts, err);
}

static void read_choice(const struct td_row *row, void *item)
{
    *(struct td_history_choice *)item = (struct td_history_choice){.branch = td_row_text(row, 0),
                                                                   .scenario = td_row_text(row, 1),
                                                                   .model = td_row_text(row, 2)};
}

static const struct td_row_type choice_row = {sizeof(struct td_history_choice), read_choice};

GArray *td_select_branch_choices(const struct td_history_query *query, const char *build,
                                 struct td_error *err)
{
    return td_db_select(query->db, branches_sql, TD_PARAMS(query->track.project, build),
                        &choice_row, query->texts, err);
}

GArray *td_select_setting_choices(const struct td_history_query *query, const char *build,
                                  struct td_error *err)
{
    return td_db_select(query->db, settings_sql,
                        TD_PARAMS(query->track.project, query->track.branch, query->metric, build),
                        &choice_row, query->texts, err);
}

static void read_build(const struct td_row *row, void *item)
{
    *(struct td_track_build *)item =
        (struct td_track_build){.build = td_row_text(row, 0), .commit = td_row_text(row, 1)};
}

GArray *td_select_track_builds(const struct td_history_query *query, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_track_build), read_build};
    const struct td_track *track = &query->track;
    return td_db_select(query->db, builds_sql,
                        TD_PARAMS(track->project, track->branch, track->scenario, track->model),
                        &type, query->texts, err);
}

static void read_decision(const struct td_row *row, void *item)
{
    *(struct td_decision *)item = (struct td_decision){.verdict_id = td_row_int(row, 0),
                                                       .verdict = td_row_text(row, 1),
                                                       .is_gated = td_row_bool(row, 2),
                                                       .accepted_by = td_row_text(row, 3),
                                                       .reason = td_row_text(row, 4),
                                                       .is_accepted_since = td_row_bool(row, 5)};
}

GArray *td_select_decisions(const struct td_history_query *query, const GPtrArray *builds,
                            struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_decision), read_decision};
    const struct td_track *track = &query->track;
    g_autoptr(GString) names = td_array_of_texts(builds);
    return td_db_select(
        query->db, decisions_sql,
        TD_PARAMS(track->project, track->scenario, track->model, query->metric, names->str), &type,
        query->texts, err);
}
