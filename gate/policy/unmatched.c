#include "gate/policy/unmatched.h"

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

static guint count_runs(const struct td_measurements *measurements, const struct td_series *series,
                        enum td_role side)
{
    const GPtrArray *runs = td_series_runs(measurements, series);
    guint count = 0;
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        count += run->role == side && run->scenario == series->scenario;
    }
    return count;
}

/* A run that is too slow to reach its last marker has no value, and the others look good. */
static void warn_of_lost_runs(const struct td_measurements *measurements,
                              const struct td_series *series, GPtrArray *warnings)
{
    guint matched = count_points(series, TD_ROLE_CANDIDATE);
    guint runs = count_runs(measurements, series, TD_ROLE_CANDIDATE);
    guint before = count_points(series, TD_ROLE_BASELINE);
    if (matched > 0 && matched < runs && before > 0 &&
        before == count_runs(measurements, series, TD_ROLE_BASELINE))
        g_ptr_array_add(warnings,
                        g_strdup_printf("%s matches every run of the baseline in scenario \"%s\", "
                                        "but only %u of the candidate's %u, and is judged on those",
                                        series->name, series->scenario, matched, runs));
}

void td_warn_of_unmatched_definitions(const struct td_policy *policy,
                                      const struct td_measurements *measurements,
                                      GPtrArray *warnings)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (!series->is_defined || series->lack ||
            td_policy_rule(policy, series).mode != TD_MODE_GATE)
            continue;
        warn_of_lost_runs(measurements, series, warnings);
        if (g_hash_table_add(seen, (void *)series->name) &&
            !applies_anywhere(measurements, series->name))
            g_ptr_array_add(warnings,
                            g_strdup_printf("the definition of %s matches nothing in these runs; "
                                            "see `tracedock metrics try`",
                                            series->name));
    }
}
