/* Defined metrics that seem to be judged, but match too little for that. */
#include "gate/warn/checks.h"

/* A project's definition need not apply to each of its scenarios. */
static bool applies_anywhere(const struct td_measurements *measurements, const char *name)
{
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (series->name == name && (series->points->len > 0 || series->lack))
            return true;
    }
    return false;
}

static guint count_points(const struct td_series *series, enum td_role side)
{
    guint count = 0;
    for (guint i = 0; i < series->points->len; i++)
        count += g_array_index(series->points, struct td_point, i).run->role == side;
    return count;
}

/* A run that is too slow to reach its last marker has no value, and the others look good. */
static void warn_of_lost_runs(const struct td_measurements *measurements,
                              const struct td_series *series, struct td_gate_result *result)
{
    guint matched = count_points(series, TD_ROLE_CANDIDATE);
    guint runs = td_series_count_runs(measurements, series, TD_ROLE_CANDIDATE, NULL);
    guint before = count_points(series, TD_ROLE_BASELINE);
    if (matched > 0 && matched < runs && before > 0 &&
        before == td_series_count_runs(measurements, series, TD_ROLE_BASELINE, NULL))
        td_result_warn(result,
                       "%s matches every run of the baseline in scenario \"%s\", "
                       "but only %u of the candidate's %u, and is judged on those",
                       series->name, series->scenario, matched, runs);
}

void td_warn_of_unmatched_definitions(struct td_gate_result *result,
                                      const struct td_judgement *judgement)
{
    const struct td_measurements *measurements = judgement->measurements;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (!series->is_defined || series->lack ||
            td_policy_rule(judgement->policy, series).mode != TD_MODE_GATE)
            continue;
        warn_of_lost_runs(measurements, series, result);
        if (g_hash_table_add(seen, (void *)series->name) &&
            !applies_anywhere(measurements, series->name))
            td_result_warn(result,
                           "the definition of %s matches nothing in these runs; "
                           "see `tracedock metrics try`",
                           series->name);
    }
}
