/* A newcomer's way through a failure: the function, the runs worth opening, the history. */
#include "gate/report/anchors.h"
#include "gate/report/axis.h"
#include "gate/report/causes.h"
#include "gate/report/links.h"
#include "gate/report/passages.h"

/* The one that the first cause is about, or else the worst. */
static const struct td_metric_result *leading_metric(const GPtrArray *failed,
                                                     const struct td_explanation *explanation)
{
    for (guint i = 0; explanation && i < failed->len; i++) {
        const struct td_metric_result *metric = failed->pdata[i];
        if (g_str_equal(metric->name, explanation->metric) &&
            g_str_equal(metric->scenario, explanation->scenario))
            return metric;
    }
    return failed->pdata[0];
}

/* NULL if the metric has none. */
static const struct td_model_result *leading_model(const struct td_metric_result *metric,
                                                   const struct td_explanation *explanation)
{
    for (guint i = 0; explanation && i < metric->models->len; i++) {
        const struct td_model_result *model = metric->models->pdata[i];
        if (g_str_equal(model->model, explanation->model))
            return model;
    }
    if (metric->deciding_model || metric->models->len == 0)
        return metric->deciding_model;
    return metric->models->pdata[0];
}

static void add_function(GPtrArray *pool, const struct td_explanation *explanation,
                         GPtrArray *steps)
{
    const struct td_lead *lead = td_explanation_lead(explanation);
    if (lead && lead->part.kind == TD_COST_FUNCTION && explanation->flame_graph)
        td_add_item(steps, td_say(pool, "See the function that grew, in the flame graph: %s",
                                  td_say_part(pool, explanation, &lead->part)));
}

static size_t worst_of(struct td_group runs, enum td_direction direction)
{
    double sign = td_direction_sign(direction);
    size_t worst = 0;
    for (size_t i = 1; i < runs.count; i++)
        if (sign * runs.values[i] > sign * runs.values[worst])
            worst = i;
    return worst;
}

static bool is_outlying(const struct td_model_result *model, double value)
{
    if (!td_model_has_baseline(model))
        return false;
    struct td_axis axis = td_axis_of(model->sides);
    return value < axis.low || value > axis.high;
}

/* False if no run can be named. */
static bool add_worst_run(const struct td_outline *outline, const struct td_metric_result *metric,
                          const struct td_model_result *model, GPtrArray *steps)
{
    GPtrArray *pool = outline->pool;
    size_t worst = worst_of(model->sides[TD_ROLE_CANDIDATE], metric->direction);
    const struct td_listed_run *listed =
        td_result_find_run(outline->result, td_model_run_id(model, TD_ROLE_CANDIDATE, worst));
    if (!listed)
        return false;
    double value = model->sides[TD_ROLE_CANDIDATE].values[worst];
    td_add_item(steps, td_say(pool, "Open the candidate's worst run, %s%s%s%s%s",
                              td_say_amount(pool, value, metric->unit),
                              td_say_after(pool, " of ", metric->name),
                              td_say_after(pool, " on ", listed->run.device),
                              is_outlying(model, value) ? ", which lies far from the others" : "",
                              td_say_run_traces(pool, outline->result, ": ", listed)));
    return listed->trace_ids && listed->trace_ids->len > 0;
}

static bool add_typical_runs(const struct td_outline *outline,
                             const struct td_explanation *explanation, GPtrArray *steps)
{
    const char *traces[TD_COMPARED_GROUPS];
    for (int side = 0; side < TD_COMPARED_GROUPS; side++) {
        struct td_listed_run run = {.trace_ids = explanation->typical[side].trace_ids};
        if (run.trace_ids->len == 0)
            return false;
        traces[side] = td_say_run_traces(outline->pool, outline->result, "", &run);
    }
    td_add_item(steps, td_say(outline->pool,
                              "Compare typical runs: the candidate's %s with the baseline's %s",
                              traces[TD_ROLE_CANDIDATE], traces[TD_ROLE_BASELINE]));
    return true;
}

void td_outline_add_next_steps(struct td_outline *outline, const GPtrArray *failed)
{
    const struct td_gate_result *result = outline->result;
    if (!result->links_root || failed->len == 0)
        return;
    GPtrArray *pool = outline->pool;
    const struct td_explanation *explanation =
        result->explanations->len > 0 ? result->explanations->pdata[0] : NULL;
    const struct td_metric_result *metric = leading_metric(failed, explanation);
    const struct td_model_result *model = leading_model(metric, explanation);
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    if (explanation)
        add_function(pool, explanation, steps);
    bool has_traces = model && add_worst_run(outline, metric, model, steps);
    has_traces |= explanation && add_typical_runs(outline, explanation, steps);
    if (has_traces)
        td_add_item(steps, TD_DETAIL
                    "A trace's page shows where its time went, and offers the file to download");
    const char *history = td_history_address(pool, result, metric);
    if (history)
        td_add_item(steps, td_say(pool, "See when it began: %s",
                                  td_say_link(pool, history,
                                              td_say(pool, "the history of %s",
                                                     td_say_metric(pool, metric)))));
    if (steps->len == 0)
        return;
    td_outline_add_heading(outline, "Where to look");
    g_ptr_array_extend(
        td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_STEPS}), steps, NULL,
        NULL);
}
