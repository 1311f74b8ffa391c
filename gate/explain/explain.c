#include "gate/explain/explain.h"

#include "export/lighten.h"
#include "export/page.h"
#include "export/stacks.h"
#include "gate/explain/answer.h"
#include "gate/search/growth.h"

#include <math.h>

#define LEAST_GROWTH 0.02      /* of a metric that is past its budget, to look for a cause */
#define MOST_DEVICE_SHARE 0.25 /* of a regression, that devices may add to the parts' changes */
#define LEAST_CALL_BYTES 20    /* that a call usually takes in a flame graph's JSON */

/* A regression to explain, on the model that shows it best. */
struct regression {
    struct td_question question;
    const struct td_finding *finding;
    const struct td_comparison *model;
    bool is_on_one_model;               /* or else on all, which regressed together */
    GArray *traces[TD_COMPARED_GROUPS]; /* of struct td_run_trace, once they are read */
};

static void free_regression(void *item)
{
    struct regression *regression = item;
    g_array_unref(regression->question.runs);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        g_clear_pointer(&regression->traces[side], g_array_unref);
    g_free(regression);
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

/* A run's peers are its device's runs if the mix of devices differs, or else its model's. */
static void add_runs(GArray *weighted, const struct td_finding *finding,
                     const struct td_comparison *model, guint *groups)
{
    const GPtrArray *runs = td_series_runs(finding->measurements, finding->series);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (!is_compared_on(run, finding, model))
            continue;
        const char *device = model->devices.best_shared ? run->device : NULL;
        guint group = devices->len;
        if (!g_ptr_array_find(devices, device, &group))
            g_ptr_array_add(devices, (void *)device);
        struct td_weighted_run item = {.id = run->id,
                                       .role = run->role == TD_ROLE_BASELINE ? TD_STORED_BASELINE
                                                                             : TD_STORED_CANDIDATE,
                                       .peers = *groups + group};
        g_array_append_val(weighted, item);
    }
    *groups += devices->len;
}

static GArray *weigh_runs(const struct regression *regression)
{
    const struct td_finding *finding = regression->finding;
    GArray *runs = g_array_new(false, false, sizeof(struct td_weighted_run));
    guint groups = 0;
    for (guint i = 0; i < finding->models->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        if ((!regression->is_on_one_model || model == regression->model) &&
            !has_skewed_costs(finding, model))
            add_runs(runs, finding, model, &groups);
    }
    td_weigh_runs(runs);
    return runs;
}

/* The metric's own means, weighted as the costs are, so that shares of its change add up. */
static struct td_amount means_of(const struct td_finding *finding, const GArray *runs)
{
    g_autoptr(GHashTable) points = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < finding->series->points->len; i++) {
        struct td_point *point = &g_array_index(finding->series->points, struct td_point, i);
        g_hash_table_insert(points, (void *)&point->run->id, point);
    }
    double sums[2] = {0}, weights[2] = {0};
    for (guint i = 0; i < runs->len; i++) {
        const struct td_weighted_run *run = td_run_at(runs, i);
        const struct td_point *point = g_hash_table_lookup(points, &run->id);
        sums[run->role] += point ? run->weight * point->value : 0;
        weights[run->role] += point ? run->weight : 0;
    }
    return (struct td_amount){sums[TD_STORED_BASELINE] / weights[TD_STORED_BASELINE],
                              sums[TD_STORED_CANDIDATE] / weights[TD_STORED_CANDIDATE]};
}

/* A budget can be passed by what has always been there, or by what noise adds to it. The rule's
 * floors do not hold against a budget, but a drift between builds is no function's fault. */
static bool has_clearly_worsened(const struct td_finding *finding,
                                 const struct td_comparison *model)
{
    return td_is_clearly_worse(finding, model) &&
           td_relative_worsening(finding, model) > LEAST_GROWTH;
}

static void add_regression(GPtrArray *regressions, const struct td_finding *finding,
                           const struct td_comparison *model, bool is_on_one_model)
{
    const struct td_series *series = finding->series;
    struct regression *regression = g_new(struct regression, 1);
    *regression =
        (struct regression){.finding = finding, .model = model, .is_on_one_model = is_on_one_model};
    GArray *runs = weigh_runs(regression);
    struct td_amount means = means_of(finding, runs);
    regression->question = (struct td_question){.scenario = series->scenario,
                                                .metric = series->name,
                                                .unit = series->unit,
                                                .model = model->model,
                                                .baseline = means.baseline,
                                                .candidate = means.candidate,
                                                .has_changed = !finding->is_past_budget ||
                                                               model->verdict == TD_REGRESSION ||
                                                               has_clearly_worsened(finding, model),
                                                .runs = runs};
    g_ptr_array_add(regressions, regression);
}

static void add_finding(GPtrArray *regressions, const struct td_finding *finding)
{
    if (!finding->is_past_budget) {
        const struct td_comparison *deciding = finding->deciding_model;
        add_regression(regressions, finding, deciding ? deciding : clearest_model(finding),
                       deciding || finding->all.verdict != TD_REGRESSION);
        return;
    }
    const struct td_comparison *worst = td_finding_model_named(finding, finding->worst.model);
    if (worst)
        add_regression(regressions, finding, worst, true);
}

/* An array of struct regression for each scenario. Both are in order, the worst first. */
static GPtrArray *find_regressions(const struct td_judgement *judgement)
{
    GPtrArray *scenarios = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < judgement->findings->len; i++) {
        const struct td_finding *finding = td_judgement_finding(judgement, i);
        if (!td_finding_is_gated(finding) || finding->verdict != TD_REGRESSION ||
            finding->models->len == 0)
            continue;
        GPtrArray *regressions = g_hash_table_lookup(by_name, finding->series->scenario);
        if (!regressions) {
            regressions = g_ptr_array_new_with_free_func(free_regression);
            g_hash_table_insert(by_name, (void *)finding->series->scenario, regressions);
            g_ptr_array_add(scenarios, regressions);
        }
        add_finding(regressions, finding);
    }
    return scenarios;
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

/* Returns the regression that it chose to explain, or NULL after a failure. */
static struct regression *add_explanation(PGconn *db, const GPtrArray *regressions,
                                          struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GPtrArray) questions = g_ptr_array_new();
    for (guint i = 0; i < regressions->len; i++)
        g_ptr_array_add(questions, &((struct regression *)regressions->pdata[i])->question);
    guint chosen = 0;
    g_autoptr(td_explanation) explanation =
        td_answer(&(struct td_inquiry){db, result->texts, err}, questions, &chosen);
    struct regression *regression = regressions->pdata[chosen];
    if (!explanation || !read_traces(db, regression, TD_ROLE_BASELINE, err) ||
        !read_traces(db, regression, TD_ROLE_CANDIDATE, err))
        return NULL;
    explanation->is_on_one_model =
        regression->is_on_one_model && regression->finding->models->len > 1;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        find_typical_run(result, regression, (enum td_role)side, &explanation->typical[side]);
    if (regression->question.runs->len == 0)
        td_result_warn(
            result,
            "no cause is named in scenario \"%s\": the sides ran on devices of different speeds",
            explanation->scenario);
    g_ptr_array_add(result->explanations, g_steal_pointer(&explanation));
    return regression;
}

/* A side need not have a CPU profile. If it has, `has_stacks` is set. */
static bool read_side(PGconn *db, const GArray *traces, enum td_side side, struct td_calls *profile,
                      bool *has_stacks, struct td_error *err)
{
    struct td_stack_sources sources;
    if (!td_read_stacks(db, traces, &(struct td_stack_filter){0}, side, profile, &sources, err))
        return err->code == TD_E_NOT_FOUND;
    *has_stacks = true;
    return true;
}

/* The JSON of as many calls as fit in `room` bytes, and first those of the leads. */
static char *light_graph(const struct td_calls *profile, const struct td_explanation *explanation,
                         size_t room)
{
    g_autoptr(GHashTable) leads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < explanation->leads->len; i++) {
        const struct td_cost_change *part = &((struct td_lead *)explanation->leads->pdata[i])->part;
        if (part->kind == TD_COST_FUNCTION)
            g_hash_table_add(leads, td_frame_label(part->name, part->library));
    }
    for (size_t most = MIN(room / LEAST_CALL_BYTES, profile->nodes.count);; most = most * 2 / 3) {
        g_autoptr(td_calls) light = td_calls_lighten(profile, most, leads);
        g_autofree char *json = td_flame_graph_json(light, explanation->scenario);
        if (strlen(json) <= room || most == 0)
            return g_steal_pointer(&json);
    }
}

/* `room` is what may be stored of it, or 0 if it is not stored. */
static bool add_flame_graph(PGconn *db, const struct regression *regression, size_t room,
                            struct td_explanation *explanation, struct td_error *err)
{
    g_autoptr(td_calls) profile = td_calls_new();
    bool has_stacks = false;
    if (!read_side(db, regression->traces[TD_ROLE_CANDIDATE], TD_CANDIDATE, profile, &has_stacks,
                   err) ||
        !read_side(db, regression->traces[TD_ROLE_BASELINE], TD_BASELINE, profile, &has_stacks,
                   err))
        return false;
    if (!has_stacks)
        return true;
    explanation->flame_graph = td_flame_graph_json(profile, explanation->scenario);
    if (room > 0 && strlen(explanation->flame_graph) > room)
        explanation->light_flame_graph = light_graph(profile, explanation, room);
    return true;
}

bool td_explain(PGconn *db, const struct td_judgement *judgement, bool with_all_graphs,
                struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GPtrArray) scenarios = find_regressions(judgement), chosen = g_ptr_array_new();
    for (guint i = 0; i < scenarios->len; i++) {
        const GPtrArray *regressions = scenarios->pdata[i];
        if (regressions->len == 0)
            continue;
        struct regression *regression = add_explanation(db, regressions, result, err);
        if (!regression)
            return false;
        g_ptr_array_add(chosen, regression);
    }
    /* Last, so that a failure here costs no scenario its causes. */
    guint stored = MIN(chosen->len, TD_STORED_GRAPHS);
    for (guint i = 0; i < (with_all_graphs ? chosen->len : stored); i++) {
        size_t room = i < stored ? TD_STORED_GRAPH_BYTES / stored : 0;
        const struct regression *regression = chosen->pdata[i];
        if (!has_skewed_costs(regression->finding, regression->model) &&
            !add_flame_graph(db, regression, room, result->explanations->pdata[i], err))
            return td_fail_within(err, "the flame graph");
    }
    return true;
}
