#include "gate/policy/unowned.h"
#include "gate/warn/checks.h"
#include "gate/warn/warn.h"

/* Stands for one side in a run's scenario and on its model. Equal labels have one address. */
static char *side_key(const struct td_run *run, enum td_role side)
{
    return g_strdup_printf("%d %p %p", side, (const void *)run->scenario, (const void *)run->model);
}

static void warn_of_lone_models(struct td_gate_result *result, const GPtrArray *runs)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (td_run_is_compared(run))
            g_hash_table_add(known, side_key(run, run->role));
    }
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (!td_run_is_compared(run))
            continue;
        /* Adding the absent side keeps the next run from repeating the warning. */
        bool was_absent = g_hash_table_add(known, side_key(run, td_other_side(run->role)));
        if (was_absent)
            td_result_warn(result, "only the %s ran scenario \"%s\" on model \"%s\"",
                           td_side_name(run->role), run->scenario, run->model);
    }
}

static void warn_of_two_peaks(struct td_gate_result *result)
{
    for (guint i = 0; i < result->metrics->len; i++) {
        const struct td_metric_result *metric = result->metrics->pdata[i];
        if (metric->is_gated && metric->figures.two_peaked)
            td_result_warn(
                result,
                "%s%s%s has two peaks: its runs fall into two camps, which can hide a change",
                metric->name, *metric->scenario ? " in " : "", metric->scenario);
    }
}

/* Over all the side's runs of the scenario: one without the metric had none of that time. */
static double mean_ms(const struct td_measurements *measurements, const struct td_series *series,
                      enum td_role side)
{
    double sum = 0, count = td_series_count_runs(measurements, series, side, NULL);
    for (guint i = 0; i < series->points->len; i++) {
        const struct td_point *point = &g_array_index(series->points, struct td_point, i);
        sum += point->run->role == side ? point->value : 0;
    }
    return count > 0 ? sum / count / 1e6 : 0;
}

static void warn_of_unowned_time(struct td_gate_result *result,
                                 const struct td_judgement *judgement)
{
    const struct td_measurements *measurements = judgement->measurements;
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (!g_str_equal(series->name, TD_UNOWNED_CPU_TIME) ||
            !td_policy_doubts_owner(judgement->policy, series))
            continue;
        double baseline = mean_ms(measurements, series, TD_ROLE_BASELINE);
        double candidate = mean_ms(measurements, series, TD_ROLE_CANDIDATE);
        if (baseline + candidate > 0)
            td_result_warn(result,
                           "%.3f ms of CPU time a run%s%s has no process (baseline: %.3f ms), so a "
                           "process's own figure may be too low; those threads are judged by name",
                           candidate, *series->scenario ? " in " : "", series->scenario, baseline);
    }
}

void td_warn_of_judgement(struct td_gate_result *result, const struct td_judgement *judgement)
{
    if (judgement->tested == 0 && judgement->verdict == TD_DATA_MISSING)
        td_result_warn(result, "no gated metric could be compared");
    if (!result->only_budgets)
        warn_of_lone_models(result, judgement->measurements->runs);
    td_warn_of_idle_rules(result, judgement);
    td_warn_of_unmatched_definitions(result, judgement);
    warn_of_two_peaks(result);
    warn_of_unowned_time(result, judgement);
    td_warn_of_drift(result, judgement);
}
