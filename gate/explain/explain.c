#include "gate/explain/explain.h"

#include "export/page.h"
#include "export/stacks.h"

#include <math.h>

#define MOST_DEVICE_SHARE 0.25 /* of a regression, that devices may add to the parts' changes */

enum {
    PARTS_PER_CAUSE = 10,
};

/* A regression to explain, on the model that shows it best. */
struct regression {
    const struct td_finding *finding;
    const struct td_comparison *model;
    GArray *traces[TD_COMPARED_GROUPS]; /* of struct td_run_trace, once they are read */
};

static void clear_regression(void *item)
{
    struct regression *regression = item;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        g_clear_pointer(&regression->traces[side], g_array_unref);
}

static bool is_clearer(const struct td_finding *finding, const struct td_comparison *model,
                       const struct td_comparison *other)
{
    if (model->could_be_devices != other->could_be_devices)
        return other->could_be_devices;
    if (model->is_tested != other->is_tested)
        return model->is_tested;
    return td_worsening(finding, model) > td_worsening(finding, other);
}

static const struct td_comparison *clearest_model(const struct td_finding *finding)
{
    const struct td_comparison *clearest = td_finding_model(finding, 0);
    for (guint i = 1; i < finding->models->len; i++)
        if (is_clearer(finding, td_finding_model(finding, i), clearest))
            clearest = td_finding_model(finding, i);
    return clearest;
}

/* The worst one of each scenario, as an array of struct regression. */
static GArray *choose_regressions(const struct td_judgement *judgement)
{
    GArray *regressions = g_array_new(false, false, sizeof(struct regression));
    g_array_set_clear_func(regressions, clear_regression);
    g_autoptr(GHashTable) seen_scenarios = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < judgement->findings->len; i++) {
        const struct td_finding *finding = td_judgement_finding(judgement, i);
        bool can_be_explained = td_finding_is_gated(finding) && finding->verdict == TD_REGRESSION &&
                                finding->models->len > 0;
        if (can_be_explained &&
            g_hash_table_add(seen_scenarios, (void *)finding->series->scenario)) {
            struct regression regression = {.finding = finding, .model = clearest_model(finding)};
            g_array_append_val(regressions, regression);
        }
    }
    return regressions;
}

static bool is_compared_on(const struct td_run *run, const struct td_finding *finding,
                           const struct td_comparison *model)
{
    return td_run_is_compared(run) && run->scenario == finding->series->scenario &&
           run->model == model->model;
}

/* Where the sides' devices differ in their mix, typical runs and stacks are all from one. */
static bool is_on_shown_device(const struct td_run *run, const struct td_comparison *model)
{
    return !model->devices.best_shared || run->device == model->devices.best_shared;
}

static bool read_traces(PGconn *db, struct regression *regression, enum td_role side,
                        struct td_error *err)
{
    const GPtrArray *runs =
        td_series_runs(regression->finding->measurements, regression->finding->series);
    g_autoptr(GArray) run_ids = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (run->role == side && is_compared_on(run, regression->finding, regression->model) &&
            is_on_shown_device(run, regression->model))
            g_array_append_vals(run_ids, &run->id, 1);
    }
    regression->traces[side] = td_select_run_traces(db, run_ids, err);
    return regression->traces[side] != NULL;
}

/* Only history links the sides' devices. It tells their offsets for metrics, not for each part. */
static bool has_skewed_costs(const struct td_finding *finding, const struct td_comparison *model)
{
    return !model->devices.best_shared &&
           fabs(model->devices.gap) > MOST_DEVICE_SHARE * fabs(td_worsening(finding, model));
}

/* As much as the other side's share of the runs that it is compared with: its device's if the mix
 * of devices differs, or else its model's. Both sides then weigh the same there, as in the test. */
static double weight_of(const struct td_run *run, const struct td_finding *finding,
                        const struct td_comparison *model)
{
    const GPtrArray *runs = td_series_runs(finding->measurements, finding->series);
    double peers = 0, opposite = 0;
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *peer = runs->pdata[i];
        if (is_compared_on(peer, finding, model) &&
            (!model->devices.best_shared || peer->device == run->device)) {
            peers++;
            opposite += peer->role != run->role;
        }
    }
    return opposite / peers;
}

static void add_weighted_runs(GArray *weighted, const struct td_finding *finding,
                              const struct td_comparison *model)
{
    const GPtrArray *runs = td_series_runs(finding->measurements, finding->series);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (!is_compared_on(run, finding, model))
            continue;
        struct td_weighted_run item = {.id = run->id,
                                       .role = run->role == TD_ROLE_BASELINE ? TD_STORED_BASELINE
                                                                             : TD_STORED_CANDIDATE,
                                       .weight = weight_of(run, finding, model)};
        if (item.weight > 0)
            g_array_append_val(weighted, item);
    }
}

/* Over all models if they regressed together, and otherwise on the clearest one. */
static GArray *read_changes(PGconn *db, const struct regression *regression, GStringChunk *texts,
                            struct td_error *err)
{
    const struct td_finding *finding = regression->finding;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct td_weighted_run));
    for (guint i = 0; i < finding->models->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        if ((finding->all.verdict == TD_REGRESSION || model == regression->model) &&
            !has_skewed_costs(finding, model))
            add_weighted_runs(runs, finding, model);
    }
    if (runs->len == 0)
        return g_array_new(false, false, sizeof(struct td_cost_change));
    return td_select_largest_changes(db, runs, PARTS_PER_CAUSE, texts, err);
}

static const char *unit_of(const struct td_cost_change *part)
{
    if (part->kind == TD_COST_ALLOCATION_SITE)
        return "bytes";
    bool is_time = part->kind == TD_COST_SLICE || g_str_equal(part->measure, "cpu_time") ||
                   g_str_equal(td_calls_unit(part->measure), "nanoseconds");
    return is_time ? "ns" : "count";
}

static void group_into_causes(struct td_explanation *explanation, const GArray *changes)
{
    struct td_cause *cause = NULL;
    for (guint i = 0; i < changes->len; i++) {
        const struct td_cost_change *part = &g_array_index(changes, struct td_cost_change, i);
        if (!cause || cause->kind != part->kind || !g_str_equal(cause->measure, part->measure)) {
            cause = td_explanation_add_cause(explanation);
            cause->kind = part->kind;
            cause->measure = part->measure;
            cause->unit = unit_of(part);
        }
        g_array_append_vals(cause->parts, part, 1);
    }
}

static struct td_point nearest_to_level(const struct regression *regression, enum td_role side)
{
    const struct td_difference *levels = &regression->model->difference;
    double level = td_finding_value(
        regression->finding, side == TD_ROLE_BASELINE ? levels->baseline : levels->candidate);
    const struct td_device_effect *devices = &regression->model->devices;
    double offset = devices->best_shared ? devices->best_offset : 0;
    level = regression->finding->is_logarithmic ? level * exp(offset) : level + offset;
    const GArray *points = regression->finding->series->points;
    struct td_point nearest = {.run = NULL, .value = INFINITY};
    for (guint i = 0; i < points->len; i++) {
        struct td_point point = g_array_index(points, struct td_point, i);
        if (point.run->role == side && point.run->model == regression->model->model &&
            is_on_shown_device(point.run, regression->model) &&
            fabs(point.value - level) < fabs(nearest.value - level))
            nearest = point;
    }
    g_assert(nearest.run);
    return nearest;
}

static void find_typical_run(struct td_gate_result *result, const struct regression *regression,
                             enum td_role side, struct td_typical_run *typical)
{
    struct td_point nearest = nearest_to_level(regression, side);
    typical->run = td_result_run(result, nearest.run);
    typical->value = nearest.value;
    const GArray *traces = regression->traces[side];
    for (guint i = 0; i < traces->len; i++) {
        const struct td_run_trace *trace = &g_array_index(traces, struct td_run_trace, i);
        if (trace->run_id == nearest.run->id)
            g_array_append_vals(typical->trace_ids, &trace->trace_id, 1);
    }
}

static bool add_explanation(PGconn *db, struct regression *regression,
                            struct td_gate_result *result, struct td_error *err)
{
    if (!read_traces(db, regression, TD_ROLE_BASELINE, err) ||
        !read_traces(db, regression, TD_ROLE_CANDIDATE, err))
        return false;
    g_autoptr(GArray) changes = read_changes(db, regression, result->texts, err);
    if (!changes)
        return false;

    struct td_explanation *explanation = td_explanation_new();
    g_ptr_array_add(result->explanations, explanation);
    explanation->scenario = td_result_text(result, regression->finding->series->scenario);
    explanation->metric = td_result_text(result, regression->finding->series->name);
    explanation->model = td_result_text(result, regression->model->model);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        find_typical_run(result, regression, (enum td_role)side, &explanation->typical[side]);
    group_into_causes(explanation, changes);
    if (changes->len == 0 && has_skewed_costs(regression->finding, regression->model))
        td_result_warn(
            result,
            "no cause is named in scenario \"%s\": the sides ran on devices of different speeds",
            explanation->scenario);
    return true;
}

static bool add_flame_graph(PGconn *db, const struct regression *regression,
                            struct td_explanation *explanation, struct td_error *err)
{
    g_autoptr(td_calls) profile = td_calls_new();
    struct td_stack_filter everything = {0};
    struct td_stack_sources sources;
    if (!td_read_stacks(db, regression->traces[TD_ROLE_CANDIDATE], &everything, TD_CANDIDATE,
                        profile, &sources, err) ||
        !td_read_stacks(db, regression->traces[TD_ROLE_BASELINE], &everything, TD_BASELINE, profile,
                        &sources, err))
        return err->code == TD_E_NOT_FOUND; /* runs need not have a CPU profile */
    explanation->flame_graph = td_flame_graph_html(profile);
    return true;
}

bool td_explain(PGconn *db, const struct td_judgement *judgement, bool with_flame_graphs,
                struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GArray) chosen = choose_regressions(judgement);
    struct regression *regressions = (struct regression *)chosen->data;
    for (guint i = 0; i < chosen->len; i++)
        if (!add_explanation(db, &regressions[i], result, err))
            return false;
    /* Last, so that a failure here costs no scenario its causes. */
    for (guint i = 0; with_flame_graphs && i < chosen->len; i++)
        if (!has_skewed_costs(regressions[i].finding, regressions[i].model) &&
            !add_flame_graph(db, &regressions[i], result->explanations->pdata[i], err))
            return td_fail_within(err, "the flame graph");
    return true;
}
