#include "gate/store/explain.h"

#include "export/page.h"
#include "export/stacks.h"
#include "store/outcome.h"

#include <math.h>

#define SHOWN_PARTS "10"

static const char traces_sql[] =
    "SELECT run_id, trace_id, role FROM jsonb_to_recordset($1) AS run (run_id bigint, role integer)"
    " JOIN store.run_trace USING (run_id) ORDER BY 1, 2";

static double worsening(const struct td_finding *finding, const struct td_comparison *comparison)
{
    return td_finding_sign(finding) *
           (comparison->difference.candidate - comparison->difference.baseline);
}

/* The model that shows it best. */
static const struct td_comparison *clearest_model(const struct td_finding *finding)
{
    const struct td_comparison *models = (struct td_comparison *)finding->models->data,
                               *best = models;
    for (const struct td_comparison *model = models; model < models + finding->models->len; model++)
        if (model->is_tested != best->is_tested
                ? model->is_tested
                : worsening(finding, model) > worsening(finding, best))
            best = model;
    return best;
}

/* The runs that have the metric, weighted as the test weighs them. `only` may name one model. */
static char *runs_json(const struct td_finding *finding, const struct td_comparison *only)
{
    g_autoptr(cJSON) runs = cJSON_CreateArray();
    const GPtrArray *all = finding->measurements->runs;
    for (guint m = 0; m < finding->models->len; m++) {
        const struct td_comparison *model =
            &g_array_index(finding->models, struct td_comparison, m);
        for (guint i = 0; i < all->len && (!only || only == model); i++) {
            const struct td_run *run = all->pdata[i];
            if (run->role > TD_ROLE_CANDIDATE || run->model != model->model ||
                run->scenario != finding->series->scenario)
                continue;
            cJSON *json = cJSON_CreateObject();
            cJSON_AddNumberToObject(json, "run_id", (double)run->id);
            cJSON_AddNumberToObject(json, "role", run->role);
            cJSON_AddNumberToObject(json, "weight",
                                    (double)model->runs[!run->role] /
                                        (double)(model->runs[0] + model->runs[1]));
            cJSON_AddItemToArray(runs, json);
        }
    }
    return cJSON_PrintUnformatted(runs);
}

static const char *unit_of(const char *kind, const char *measure)
{
    if (g_str_equal(kind, "allocation_site"))
        return "bytes";
    bool is_time = g_str_equal(kind, "slice") || g_str_equal(measure, "cpu_time") ||
                   g_str_equal(td_calls_unit(measure), "nanoseconds");
    return is_time ? "ns" : "count";
}

static bool add_causes(PGconn *db, const struct td_finding *finding, cJSON *causes,
                       struct td_error *err)
{
    bool on_one_model = finding->all.verdict != TD_REGRESSION;
    g_autofree char *runs = runs_json(finding, on_one_model ? clearest_model(finding) : NULL);
    g_autoptr(PGresult) rows = td_db_query(
        db, "SELECT * FROM store.largest_changes($1, " SHOWN_PARTS ")", TD_PARAMS(runs), err);
    for (int row = 0; rows && row < PQntuples(rows); row++) {
        const char *kind = PQgetvalue(rows, row, 0), *measure = PQgetvalue(rows, row, 1);
        cJSON *cause = cJSON_CreateObject();
        cJSON_AddStringToObject(cause, "kind", kind);
        cJSON_AddStringToObject(cause, "measure", measure);
        cJSON_AddStringToObject(cause, "unit", unit_of(kind, measure));
        cJSON_AddItemToObject(cause, "parts", cJSON_Parse(PQgetvalue(rows, row, 2)));
        cJSON_AddItemToArray(causes, cause);
    }
    return rows;
}

/* The run that is nearest to its side's level. */
static cJSON *typical_run(const struct td_finding *finding, const struct td_comparison *model,
                          enum td_role role, const GArray *traces)
{
    double level =
        td_finding_value(finding, role == TD_ROLE_BASELINE ? model->difference.baseline
                                                           : model->difference.candidate);
    const GArray *points = finding->series->points;
    struct td_point best = {NULL, INFINITY};
    for (guint i = 0; i < points->len; i++) {
        struct td_point point = g_array_index(points, struct td_point, i);
        if (point.run->role == role && point.run->model == model->model &&
            fabs(point.value - level) < fabs(best.value - level))
            best = point;
    }
    g_assert(best.run);
    cJSON *json = td_run_json(best.run), *ids = cJSON_AddArrayToObject(json, "trace_ids");
    cJSON_AddNumberToObject(json, "value", best.value);
    for (guint i = 0; i < traces->len; i++)
        if (g_array_index(traces, struct td_run_trace, i).run_id == best.run->id)
            cJSON_AddItemToArray(
                ids,
                cJSON_CreateNumber((double)g_array_index(traces, struct td_run_trace, i).trace_id));
    return json;
}

static bool read_traces(PGconn *db, const char *runs, GArray *const *sides, struct td_error *err)
{
    g_autoptr(PGresult) rows = td_db_query(db, traces_sql, TD_PARAMS(runs), err);
    for (int row = 0; rows && row < PQntuples(rows); row++)
        g_array_append_vals(
            sides[td_db_int(rows, row, 2)],
            (&(struct td_run_trace){td_db_int(rows, row, 0), td_db_int(rows, row, 1)}), 1);
    return rows;
}

static bool add_flame_graph(PGconn *db, GArray *const *sides, GPtrArray *flame_graphs,
                            struct td_error *err)
{
    g_autoptr(td_calls) profile = td_calls_new();
    struct td_stack_filter everything = {0};
    struct td_stack_sources sources;
    bool found = td_read_stacks(db, sides[TD_ROLE_CANDIDATE], &everything, TD_CANDIDATE, profile,
                                &sources, err) &&
                 td_read_stacks(db, sides[TD_ROLE_BASELINE], &everything, TD_BASELINE, profile,
                                &sources, err);
    g_ptr_array_add(flame_graphs, found ? td_flame_graph_html(profile) : NULL);
    return found || err->code == TD_E_NOT_FOUND;
}

static bool explain(PGconn *db, const struct td_finding *finding, cJSON *json,
                    GPtrArray *flame_graphs, struct td_error *err)
{
    const struct td_comparison *model = clearest_model(finding);
    g_autofree char *runs = runs_json(finding, model);
    g_autoptr(GArray) baseline = g_array_new(false, false, sizeof(struct td_run_trace));
    g_autoptr(GArray) candidate = g_array_new(false, false, sizeof(struct td_run_trace));
    GArray *sides[] = {[TD_ROLE_BASELINE] = baseline, [TD_ROLE_CANDIDATE] = candidate};
    if (!read_traces(db, runs, sides, err))
        return false;

    cJSON_AddStringToObject(json, "scenario", finding->series->scenario);
    cJSON_AddStringToObject(json, "metric", finding->series->name);
    cJSON_AddStringToObject(json, "model", model->model);
    cJSON_AddItemToObject(json, "baseline",
                          typical_run(finding, model, TD_ROLE_BASELINE, baseline));
    cJSON_AddItemToObject(json, "candidate",
                          typical_run(finding, model, TD_ROLE_CANDIDATE, candidate));
    return add_causes(db, finding, cJSON_AddArrayToObject(json, "causes"), err) &&
           (!flame_graphs || add_flame_graph(db, sides, flame_graphs, err));
}

bool td_gate_explain(PGconn *db, const struct td_judgement *judgement, cJSON *explanations,
                     GPtrArray *flame_graphs, struct td_error *err)
{
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < judgement->findings->len; i++) {
        const struct td_finding *finding =
            &g_array_index(judgement->findings, struct td_finding, i);
        if (finding->rule.mode != TD_MODE_GATE || finding->verdict != TD_REGRESSION ||
            !finding->models->len ||
            !g_hash_table_add(explained, (void *)finding->series->scenario))
            continue;
        cJSON *json = cJSON_CreateObject();
        cJSON_AddItemToArray(explanations, json);
        if (!explain(db, finding, json, flame_graphs, err))
            return false;
    }
    return true;
}
