/* A metric that expired with the baseline's detail looks new, and passes. This says so. */
#include "gate/warn/checks.h"

#include "store/runs.h"

static bool is_baseline(const struct td_run *run)
{
    return run->role == TD_ROLE_BASELINE;
}

/* `cut` is a set of run ids, and `cut_runs` counts them by scenario. */
static bool is_absent_from_cut_run(const struct td_series *series, GHashTable *cut,
                                   GHashTable *cut_runs)
{
    guint present = 0;
    for (guint i = 0; i < series->points->len; i++)
        present +=
            g_hash_table_contains(cut, &g_array_index(series->points, struct td_point, i).run->id);
    return present < GPOINTER_TO_UINT(g_hash_table_lookup(cut_runs, series->scenario));
}

bool td_warn_of_expired_metrics(PGconn *db, const struct td_judgement *judgement,
                                struct td_gate_result *result, struct td_error *err)
{
    const struct td_measurements *measurements = judgement->measurements;
    g_autoptr(GArray) run_ids = td_measurements_run_ids(measurements, is_baseline);
    g_autoptr(GArray) cut_ids = td_select_cut_runs(db, run_ids, err);
    if (!cut_ids || cut_ids->len == 0)
        return cut_ids != NULL;
    g_autoptr(GHashTable) cut = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < cut_ids->len; i++)
        g_hash_table_add(cut, &g_array_index(cut_ids, int64_t, i));
    g_autoptr(GHashTable) cut_runs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(cut_runs, run->scenario));
        if (g_hash_table_contains(cut, &run->id))
            g_hash_table_insert(cut_runs, (void *)run->scenario, GUINT_TO_POINTER(count + 1));
    }
    guint metrics = 0;
    const char *example = NULL;
    for (guint i = 0; i < judgement->findings->len; i++) {
        const struct td_finding *finding = td_judgement_finding(judgement, i);
        if (td_finding_is_gated(finding) && finding->runs[TD_ROLE_CANDIDATE] > 0 &&
            is_absent_from_cut_run(finding->series, cut, cut_runs) && metrics++ == 0)
            example = finding->series->name;
    }
    if (metrics > 0)
        td_result_warn(result,
                       "%u runs of the baseline lost their smallest metrics when their detail "
                       "expired, and lack %u gated ones, such as %s; upload their files again",
                       cut_ids->len, metrics, example);
    return true;
}
