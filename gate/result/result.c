#include "gate/result/result.h"

#include "gate/result/reruns.h"
#include "gate/result/runs.h"

#include <math.h>

static const struct td_figures no_figures = {.baseline = NAN,
                                             .candidate = NAN,
                                             .change = {NAN, NAN},
                                             .low = {NAN, NAN},
                                             .high = {NAN, NAN},
                                             .detectable = {NAN, NAN},
                                             .p = NAN};

const char *td_result_text(struct td_gate_result *result, const char *text)
{
    return text ? g_string_chunk_insert_const(result->texts, text) : NULL;
}

struct td_run td_result_run(struct td_gate_result *result, const struct td_run *run)
{
    struct td_run copy = *run;
    copy.build = td_result_text(result, run->build);
    copy.scenario = td_result_text(result, run->scenario);
    copy.model = td_result_text(result, run->model);
    copy.device = td_result_text(result, run->device);
    copy.label = td_result_text(result, run->label);
    copy.left_out_reason = td_result_text(result, run->left_out_reason);
    return copy;
}

void td_result_warn(struct td_gate_result *result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(result->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

/* To 12 digits, which undoes the logarithm's error. It gives neither an infinity nor -0. */
static double rounded(double value)
{
    if (!isfinite(value))
        return NAN;
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.12g", value);
    return value == 0 ? 0 : g_ascii_strtod(text, NULL);
}

/* `rise` is on the finding's scale. */
static struct td_change change_of(const struct td_finding *finding,
                                  const struct td_difference *difference, double rise)
{
    double from = td_finding_value(finding, difference->baseline);
    double amount = finding->is_logarithmic ? from * expm1(rise) : rise;
    return (struct td_change){rounded(amount), rounded(100 * amount / fabs(from))};
}

static struct td_figures figures_of(const struct td_finding *finding,
                                    const struct td_comparison *comparison)
{
    const struct td_difference *difference = &comparison->difference;
    double rise = difference->candidate - difference->baseline;
    struct td_figures figures = no_figures;
    figures.baseline = rounded(td_finding_value(finding, difference->baseline));
    figures.candidate = rounded(td_finding_value(finding, difference->candidate));
    figures.change = change_of(finding, difference, rise);
    figures.two_peaked = comparison->two_peaked;
    figures.is_tested = comparison->is_tested;
    if (comparison->is_tested) {
        figures.low = change_of(finding, difference, rise - comparison->half_width);
        figures.high = change_of(finding, difference, rise + comparison->half_width);
        figures.detectable =
            change_of(finding, difference, td_finding_sign(finding) * comparison->detectable);
        figures.p = rounded(comparison->p);
    }
    return figures;
}

static GArray *points_of(const GArray *points, const char *model, enum td_role side)
{
    GArray *chosen = g_array_new(false, false, sizeof(struct td_point));
    for (guint i = 0; i < points->len; i++) {
        const struct td_point *point = &g_array_index(points, struct td_point, i);
        if (point->run->model == model && point->run->role == side)
            g_array_append_vals(chosen, point, 1);
    }
    return chosen;
}

/* Without figures. It is one block with its values, since a large gate has hundreds of thousands.
 */
static struct td_model_result *add_model(struct td_gate_result *result,
                                         struct td_metric_result *metric, const GArray *points,
                                         const char *name)
{
    g_autoptr(GArray) baseline = points_of(points, name, TD_ROLE_BASELINE);
    g_autoptr(GArray) candidate = points_of(points, name, TD_ROLE_CANDIDATE);
    size_t count = baseline->len + candidate->len;
    struct td_model_result *model = g_malloc(sizeof *model + count * sizeof(double));
    *model = (struct td_model_result){.model = td_result_text(result, name), .figures = no_figures};
    double *next = model->storage;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++) {
        const GArray *own = side == TD_ROLE_BASELINE ? baseline : candidate;
        model->run_ids[side] = td_result_list_runs(result, own);
        model->sides[side] = (struct td_group){next, own->len};
        for (guint i = 0; i < own->len; i++)
            *next++ = g_array_index(own, struct td_point, i).value;
    }
    g_ptr_array_add(metric->models, model);
    return model;
}

static void add_compared_models(struct td_gate_result *result, struct td_metric_result *metric,
                                const struct td_finding *finding)
{
    for (guint i = 0; i < finding->models->len; i++) {
        const struct td_comparison *comparison = td_finding_model(finding, i);
        struct td_model_result *model =
            add_model(result, metric, finding->series->points, comparison->model);
        model->verdict = comparison->verdict;
        model->figures = figures_of(finding, comparison);
        if (comparison == finding->deciding_model)
            metric->deciding_model = model;
    }
}

/* A budget also judges the models that the baseline lacks. Equal labels have one address. */
static void add_budgeted_models(struct td_gate_result *result, struct td_metric_result *metric,
                                const struct td_finding *finding)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < finding->models->len; i++)
        g_hash_table_add(seen, (void *)td_finding_model(finding, i)->model);
    const GArray *points = finding->series->points;
    const struct td_model_result *worst = NULL;
    for (guint i = 0; i < points->len; i++) {
        const struct td_run *run = g_array_index(points, struct td_point, i).run;
        if (run->role != TD_ROLE_CANDIDATE || !g_hash_table_add(seen, (void *)run->model))
            continue;
        struct td_model_result *model = add_model(result, metric, points, run->model);
        model->figures.candidate = rounded(td_median_of(model->sides[TD_ROLE_CANDIDATE]));
        if (run->model == finding->worst.model) {
            model->figures.candidate = rounded(finding->worst.median); /* as it was judged */
            worst = model;
        }
    }
    if (worst && finding->is_past_budget && metric->models->len > 1)
        metric->deciding_model = worst;
}

struct td_metric_result *td_result_add_metric(struct td_gate_result *result, const char *name,
                                              const char *scenario, const char *unit)
{
    struct td_metric_result *metric = g_new(struct td_metric_result, 1);
    *metric = (struct td_metric_result){.name = td_result_text(result, name),
                                        .scenario = td_result_text(result, scenario),
                                        .unit = td_result_text(result, unit),
                                        .figures = no_figures,
                                        .budget = NAN,
                                        .models = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(result->metrics, metric);
    return metric;
}

static void free_metric(void *metric)
{
    g_ptr_array_unref(((struct td_metric_result *)metric)->models);
    g_free(metric);
}

static void add_unmatched_rule(struct td_gate_result *result, const char *pattern)
{
    struct td_metric_result *metric = td_result_add_metric(result, pattern, "", "");
    metric->direction = TD_LOWER_IS_BETTER;
    metric->is_gated = true;
    metric->verdict = TD_DATA_MISSING;
    metric->reason = "the policy gates it, but neither side has it";
}

/* It stands for every metric there. */
static void add_unjudged(struct td_gate_result *result, const struct td_unjudged *unjudged)
{
    g_autofree char *reason = g_strdup_printf(
        "not judged on model \"%s\": %zu usable runs of the baseline and %zu of the candidate",
        unjudged->model, unjudged->runs[TD_ROLE_BASELINE], unjudged->runs[TD_ROLE_CANDIDATE]);
    struct td_metric_result *metric = td_result_add_metric(result, "*", unjudged->scenario, "");
    metric->direction = TD_LOWER_IS_BETTER;
    metric->is_gated = true;
    metric->verdict = unjudged->verdict;
    metric->reason = td_result_text(result, reason);
    metric->more_runs = unjudged->more_runs;
    memcpy(metric->runs, unjudged->runs, sizeof metric->runs);
}

static void add_finding(struct td_gate_result *result, struct td_finding *finding)
{
    const struct td_series *series = finding->series;
    struct td_metric_result *metric =
        td_result_add_metric(result, series->name, series->scenario, series->unit);
    metric->direction = (enum td_direction)finding->rule.direction;
    metric->is_gated = td_finding_is_gated(finding);
    metric->verdict = finding->verdict;
    metric->reason = td_result_text(result, finding->reason);
    metric->budget = finding->rule.budget;
    metric->is_past_budget = finding->is_past_budget;
    metric->let_through_by = finding->let_through_by;
    metric->more_runs = finding->verdict == TD_INCONCLUSIVE ? finding->more_runs : 0;
    memcpy(metric->runs, finding->runs, sizeof metric->runs);
    if (finding->models->len > 0)
        metric->figures = figures_of(finding, &finding->all);
    else if (!finding->runs[TD_ROLE_BASELINE])
        metric->figures.candidate = rounded(finding->worst.median);
    add_compared_models(result, metric, finding);
    if (!isnan(metric->budget))
        add_budgeted_models(result, metric, finding);
    if (!metric->is_gated)
        td_finding_drop_models(finding);
}

static void add_findings(struct td_gate_result *result, struct td_judgement *judgement)
{
    guint next = 0, count = judgement->findings->len;
    while (next < count && td_finding_fails(td_judgement_finding(judgement, next)))
        add_finding(result, td_judgement_finding(judgement, next++));
    for (guint i = 0; i < judgement->unjudged->len; i++)
        add_unjudged(result, &g_array_index(judgement->unjudged, struct td_unjudged, i));
    while (next < count)
        add_finding(result, td_judgement_finding(judgement, next++));
}

static void summarise_side(struct td_gate_result *result, const GPtrArray *runs, enum td_role role,
                           struct td_side_summary *side)
{
    g_autoptr(GHashTable) seen_builds = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (run->role != role)
            continue;
        side->runs++;
        if (g_hash_table_add(seen_builds, (void *)run->build))
            g_ptr_array_add(side->builds, (void *)td_result_text(result, run->build));
    }
}

static void add_left_out(struct td_gate_result *result, const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (run->left_out_reason)
            td_result_leave_out(result, run);
    }
}

struct td_gate_result *td_result_new_empty(void)
{
    struct td_gate_result *result = g_new(struct td_gate_result, 1);
    *result =
        (struct td_gate_result){.verdict = TD_DATA_MISSING,
                                .baseline.builds = g_ptr_array_new(),
                                .candidate.builds = g_ptr_array_new(),
                                .history.builds = g_ptr_array_new(),
                                .baselines = td_baseline_choices_new(),
                                .warnings = g_ptr_array_new_with_free_func(g_free),
                                .runs = td_run_list_new(),
                                .left_out = g_ptr_array_new_with_free_func(td_listed_run_free),
                                .explanations = g_ptr_array_new_with_free_func(td_explanation_free),
                                .metrics = g_ptr_array_new_with_free_func(free_metric),
                                .texts = g_string_chunk_new(4096)};
    return result;
}

struct td_gate_result *td_result_new(struct td_judgement *judgement)
{
    const GPtrArray *runs = judgement->measurements->runs;
    struct td_gate_result *result = td_result_new_empty();
    result->verdict = judgement->verdict;
    result->only_budgets = judgement->policy->only_budgets;
    result->false_alarm_percent = rounded(100 * judgement->policy->false_alarm_rate);
    summarise_side(result, runs, TD_ROLE_BASELINE, &result->baseline);
    summarise_side(result, runs, TD_ROLE_CANDIDATE, &result->candidate);
    summarise_side(result, runs, TD_ROLE_HISTORY, &result->history);
    td_baseline_choices_copy(result->baselines, judgement->measurements->baselines, result->texts);
    add_left_out(result, runs);
    td_result_ask_for_runs(result, judgement);
    for (guint i = 0; i < judgement->unmatched->len; i++)
        add_unmatched_rule(result, judgement->unmatched->pdata[i]);
    add_findings(result, judgement);
    return result;
}

void td_result_free(struct td_gate_result *result)
{
    g_ptr_array_unref(result->baseline.builds);
    g_ptr_array_unref(result->candidate.builds);
    g_ptr_array_unref(result->history.builds);
    g_clear_pointer(&result->reruns, g_array_unref);
    g_ptr_array_unref(result->baselines);
    g_ptr_array_unref(result->warnings);
    td_run_list_free(result->runs);
    g_ptr_array_unref(result->left_out);
    g_ptr_array_unref(result->explanations);
    g_ptr_array_unref(result->metrics);
    g_string_chunk_free(result->texts);
    g_free(result);
}
