#include "store/verdict_reading.h"

#include "store/rows.h"

#include <inttypes.h>
#include <math.h>

static bool fail_to_find(int64_t verdict_id, struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND,
                   "the project has no verdict %" PRId64 "; old ones are removed", verdict_id);
}

char *td_select_verdict_json(PGconn *db, const char *project, int64_t verdict_id,
                             struct td_error *err)
{
    static const char sql[] =
        "SELECT (SELECT result FROM store.verdict WHERE project = $1 AND verdict_id = $2)";
    g_autofree char *json = td_db_ask(db, sql, TD_PARAMS(project, TD_INT_PARAM(verdict_id)), err);
    return json && (*json || fail_to_find(verdict_id, err)) ? g_steal_pointer(&json) : NULL;
}

static double figure_at(const struct td_row *row, int column)
{
    return PQgetisnull(row->result, row->index, column) ? NAN : td_row_double(row, column);
}

static void read_brief(const struct td_row *row, void *item)
{
    *(struct td_brief_metric *)item =
        (struct td_brief_metric){.name = td_row_text(row, 0),
                                 .scenario = td_row_text(row, 1),
                                 .verdict = td_row_text(row, 2),
                                 .reason = td_row_text(row, 3),
                                 .unit = td_row_text(row, 4),
                                 .is_gated = td_row_bool(row, 5),
                                 .baseline_runs = (size_t)td_row_int(row, 6),
                                 .candidate_runs = (size_t)td_row_int(row, 7),
                                 .baseline = figure_at(row, 8),
                                 .candidate = figure_at(row, 9),
                                 .change_percent = figure_at(row, 10),
                                 .low_percent = figure_at(row, 11),
                                 .high_percent = figure_at(row, 12),
                                 .detectable_percent = figure_at(row, 13)};
}

GArray *td_select_brief_metrics(PGconn *db, int64_t verdict_id, GStringChunk *texts,
                                struct td_error *err)
{
    static const char sql[] =
        "SELECT m.* FROM store.verdict, unnest(brief_name, brief_scenario, brief_verdict,"
        " brief_reason, brief_unit, brief_gated, brief_baseline_runs, brief_candidate_runs,"
        " brief_baseline, brief_candidate, brief_change, brief_low, brief_high, brief_detectable)"
        " WITH ORDINALITY AS m (name, scenario, verdict, reason, unit, gated, baseline_runs,"
        " candidate_runs, baseline, candidate, change, low, high, detectable, place)"
        " WHERE verdict_id = $1 ORDER BY gated DESC, abs(change) DESC NULLS LAST, place";
    static const struct td_row_type type = {sizeof(struct td_brief_metric), read_brief};
    return td_db_select(db, sql, TD_PARAMS(TD_INT_PARAM(verdict_id)), &type, texts, err);
}

GArray *td_select_flame_graphs(PGconn *db, int64_t verdict_id, GStringChunk *texts,
                               struct td_error *err)
{
    static const char sql[] =
        "SELECT unnest(flame_graphs) FROM store.verdict WHERE verdict_id = $1";
    return td_db_select_texts(db, sql, TD_PARAMS(TD_INT_PARAM(verdict_id)), texts, err);
}

static void read_sequel(const struct td_row *row, void *item)
{
    *(struct td_verdict_sequel *)item =
        (struct td_verdict_sequel){.decided_at = td_row_int(row, 0),
                                   .candidate = td_row_text(row, 1),
                                   .branch = td_row_text(row, 2),
                                   .later_count = td_row_int(row, 3),
                                   .later_id = td_row_int(row, 4),
                                   .later_at = td_row_int(row, 5),
                                   .later_verdict = td_row_text(row, 6),
                                   .accepted_count = td_row_int(row, 7),
                                   .accepted_at = td_row_int(row, 8),
                                   .accepted_by = td_row_text(row, 9),
                                   .accepted_reason = td_row_text(row, 10),
                                   .unseen_runs = td_row_int(row, 11)};
}

bool td_select_verdict_sequel(PGconn *db, int64_t verdict_id, GStringChunk *texts,
                              struct td_verdict_sequel *sequel, struct td_error *err)
{
    // clang-format off
    static const char sql[] =
        "SELECT " TD_SECONDS_SQL("v.decided_at") ", v.candidate, v.branch, later.*, accepted.*,"
        " (SELECT count(*) FROM store.run WHERE (project, build) = (v.project, v.candidate)"
        "  AND run_id NOT IN (SELECT store.runs_seen_by($1)))"
        " FROM store.verdict AS v LEFT JOIN LATERAL ("
        "  SELECT count(*) OVER (), verdict_id, " TD_SECONDS_SQL("decided_at") ", verdict"
        "  FROM store.verdict WHERE (project, candidate) = (v.project, v.candidate)"
        "  AND verdict_id > v.verdict_id ORDER BY verdict_id DESC LIMIT 1) AS later ON true"
        " LEFT JOIN LATERAL ("
        "  SELECT count(*) OVER (), " TD_SECONDS_SQL("accepted_at") ", accepted_by, reason"
        "  FROM store.acceptance WHERE (project, build) = (v.project, v.candidate)"
        "  AND accepted_at > v.decided_at ORDER BY accepted_at DESC LIMIT 1) AS accepted ON true"
        " WHERE v.verdict_id = $1";
    // clang-format on
    static const struct td_row_type type = {sizeof(struct td_verdict_sequel), read_sequel};
    g_autoptr(GArray) rows =
        td_db_select(db, sql, TD_PARAMS(TD_INT_PARAM(verdict_id)), &type, texts, err);
    if (!rows || (rows->len == 0 && !fail_to_find(verdict_id, err)))
        return false;
    *sequel = g_array_index(rows, struct td_verdict_sequel, 0);
    return true;
}
