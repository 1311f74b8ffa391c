#include "store/overview.h"

// clang-format off
#define DEVICES_SQL "(SELECT DISTINCT device FROM store.run WHERE project = $1)"

static const char state_sql[] =
    "SELECT EXISTS (SELECT FROM store.run WHERE project = $1),"
    " EXISTS (SELECT FROM store.run WHERE project = $1 AND build IS NULL),"
    " (SELECT count(DISTINCT device) FROM store.device_rank WHERE device IN " DEVICES_SQL ")";

/* Format 1 left only its findings. */
static const char detected_sql[] = "SELECT " TD_SECONDS_SQL(
    "coalesce((SELECT detected_at FROM store.detection WHERE project = $1),"
    " (SELECT max(detected_at) FROM store.change_point WHERE project = $1))");

/* A build without any run can still have a verdict, which says that they are missing. Where each
 * scenario has a gate of its own, several stand: the latest of each run. The gravest is shown. */
static const char builds_sql[] =
    "SELECT build, branch, commit, runs, " TD_SECONDS_SQL("active_at") ", verdict_id, verdict,"
    " (SELECT count(*) FROM store.verdict WHERE (project, candidate) = ($1, build)"
    "  AND verdict <> 'pass' AND verdict_id < gravest.verdict_id),"
    " verdict_id < latest_id, unseen_runs, total"
    " FROM (SELECT build, coalesce(max(run_at), max(decided_at)) AS active_at,"
    "   count(*) OVER () AS total"
    "  FROM (SELECT build, max(run_at) AS run_at, NULL AS decided_at FROM store.run"
    "    WHERE project = $1 AND build IS NOT NULL AND ($3 IS NULL"
    "     OR strpos(lower(concat_ws(' ', build, branch, commit)), lower($3)) > 0) GROUP BY build"
    "   UNION ALL SELECT candidate, NULL, decided_at FROM store.verdict WHERE project = $1"
    "    AND ($3 IS NULL OR strpos(lower(candidate), lower($3)) > 0)) AS seen"
    "  GROUP BY build ORDER BY active_at DESC, build OFFSET $4 LIMIT $5) AS listed"
    " CROSS JOIN LATERAL (SELECT string_agg(DISTINCT branch, ', ') AS branch,"
    "   min(commit) AS commit, count(*) AS runs, count(*) - count(verdict_id) AS unseen_runs,"
    "   array_agg(DISTINCT verdict_id) AS standing_ids"
    "  FROM store.run LEFT JOIN (SELECT run_id, max(verdict_id) AS verdict_id"
    "   FROM store.verdict, store.runs_seen_by(verdict_id) AS run_id"
    "   WHERE (project, candidate) = ($1, listed.build) GROUP BY run_id) AS seen USING (run_id)"
    "  WHERE (project, build) = ($1, listed.build)) AS measured"
    " LEFT JOIN LATERAL (SELECT * FROM (SELECT verdict_id, verdict, max(verdict_id) OVER () AS latest_id"
    "   FROM store.verdict WHERE (project, candidate) = ($1, build)) AS own"
    "  WHERE verdict_id = ANY (standing_ids || latest_id)"
    "  ORDER BY verdict = 'pass', verdict <> 'regression', verdict_id DESC LIMIT 1) AS gravest ON true"
    " ORDER BY active_at DESC, build";

static const char verdicts_sql[] =
    "SELECT verdict_id, " TD_SECONDS_SQL("decided_at") ", verdict,"
    " array_to_string(baseline, ', '), count(*) OVER ()"
    " FROM store.verdict WHERE (project, candidate) = ($1, $2)"
    " ORDER BY verdict_id DESC OFFSET $4 LIMIT $5";

static const char rejections_sql[] =
    "SELECT upload_id, error_code, error_message, source, labels ->> 'build', labels ->> 'device', "
    TD_SECONDS_SQL("finished_at") ", count(*) OVER ()"
    " FROM store.upload AS dead WHERE project = $1 AND status = 'rejected' AND dismissed_at IS NULL"
    "  AND NOT EXISTS (SELECT FROM store.upload WHERE upload_id = dead.replayed_as)"
    "  AND ($2 IS NULL OR labels ->> 'build' = $2 OR $2 = '' AND NOT labels ? 'build')"
    " ORDER BY finished_at DESC, upload_id OFFSET $4 LIMIT $5";

static const char devices_sql[] =
    "SELECT device, model, since IS NOT NULL, reason, coalesce(slower_percent, 'NaN'), "
    TD_SECONDS_SQL("ranked_at") ", count(*) OVER ()"
    " FROM (SELECT * FROM store.device_rank WHERE is_outlier) AS slow"
    " FULL JOIN (SELECT * FROM store.quarantine WHERE until IS NULL) AS held USING (device)"
    " WHERE device IN " DEVICES_SQL
    " ORDER BY since IS NOT NULL, slower_percent DESC, device, model OFFSET $4 LIMIT $5";

static const char metrics_sql[] =
    "WITH newest AS MATERIALIZED (SELECT run_id, scenario FROM ("
    "  SELECT run_id, coalesce(scenario, '') AS scenario,"
    "   row_number() OVER (PARTITION BY scenario, model ORDER BY run_at DESC) AS age"
    "  FROM store.run WHERE project = $1 AND build IS NOT NULL AND ($2 IS NULL OR build = $2))"
    "  AS run WHERE age <= 3)"
    " SELECT name, min(unit), scenario, count(*) OVER ()"
    " FROM store.metrics_of_runs(ARRAY(SELECT run_id FROM newest),"
    "  CASE WHEN $3 IS NOT NULL THEN '{}'::text[] END,"
    "  CASE WHEN $3 IS NOT NULL THEN '{%}'::text[] END) JOIN newest USING (run_id)"
    " WHERE $3 IS NULL OR strpos(lower(name), lower($3)) > 0"
    " GROUP BY name, scenario ORDER BY name COLLATE \"C\", scenario OFFSET $4 LIMIT $5";
// clang-format on

bool td_select_detected_at(PGconn *db, const char *project, int64_t *at, struct td_error *err)
{
    return td_db_ask_int(db, detected_sql, TD_PARAMS(project), at, err);
}

bool td_select_project_state(PGconn *db, const char *project, struct td_project_state *state,
                             struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query(db, state_sql, TD_PARAMS(project), err);
    if (!result)
        return false;
    const struct td_row row = {.result = result};
    *state = (struct td_project_state){.has_runs = td_row_bool(&row, 0),
                                       .has_runs_without_build = td_row_bool(&row, 1),
                                       .ranked_devices = td_row_int(&row, 2)};
    return td_select_detected_at(db, project, &state->detected_at, err);
}

static void read_build(const struct td_row *row, void *item)
{
    *(struct td_listed_build *)item =
        (struct td_listed_build){.build = td_row_text(row, 0),
                                 .branch = td_row_text(row, 1),
                                 .commit = td_row_text(row, 2),
                                 .runs = td_row_int(row, 3),
                                 .active_at = td_row_int(row, 4),
                                 .verdict_id = td_row_int(row, 5),
                                 .verdict = td_row_text(row, 6),
                                 .earlier_failures = td_row_int(row, 7),
                                 .has_later_verdict = td_row_bool(row, 8),
                                 .unseen_runs = td_row_int(row, 9)};
}

bool td_list_builds(const struct td_listing_query *query, struct td_listing *listing,
                    struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_listed_build), read_build};
    return td_db_list(query, builds_sql, &type, listing, err);
}

static void read_verdict(const struct td_row *row, void *item)
{
    *(struct td_listed_verdict *)item = (struct td_listed_verdict){.id = td_row_int(row, 0),
                                                                   .decided_at = td_row_int(row, 1),
                                                                   .verdict = td_row_text(row, 2),
                                                                   .baseline = td_row_text(row, 3)};
}

bool td_list_verdicts(const struct td_listing_query *query, struct td_listing *listing,
                      struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_listed_verdict), read_verdict};
    return td_db_list(query, verdicts_sql, &type, listing, err);
}

static void read_rejection(const struct td_row *row, void *item)
{
    *(struct td_listed_rejection *)item =
        (struct td_listed_rejection){.upload_id = td_row_text(row, 0),
                                     .code = td_row_text(row, 1),
                                     .message = td_row_text(row, 2),
                                     .source = td_row_text(row, 3),
                                     .build = td_row_text(row, 4),
                                     .device = td_row_text(row, 5),
                                     .finished_at = td_row_int(row, 6)};
}

bool td_list_rejections(const struct td_listing_query *query, struct td_listing *listing,
                        struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_listed_rejection), read_rejection};
    return td_db_list(query, rejections_sql, &type, listing, err);
}

static void read_device(const struct td_row *row, void *item)
{
    *(struct td_listed_device *)item =
        (struct td_listed_device){.device = td_row_text(row, 0),
                                  .model = td_row_text(row, 1),
                                  .is_quarantined = td_row_bool(row, 2),
                                  .reason = td_row_text(row, 3),
                                  .slower_percent = td_row_double(row, 4),
                                  .ranked_at = td_row_int(row, 5)};
}

bool td_list_devices(const struct td_listing_query *query, struct td_listing *listing,
                     struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_listed_device), read_device};
    return td_db_list(query, devices_sql, &type, listing, err);
}

static void read_metric(const struct td_row *row, void *item)
{
    *(struct td_listed_metric *)item = (struct td_listed_metric){
        .name = td_row_text(row, 0), .unit = td_row_text(row, 1), .scenario = td_row_text(row, 2)};
}

bool td_list_metrics(const struct td_listing_query *query, struct td_listing *listing,
                     struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_listed_metric), read_metric};
    return td_db_list(query, metrics_sql, &type, listing, err);
}
