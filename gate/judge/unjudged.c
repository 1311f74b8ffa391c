#include "gate/judge/unjudged.h"

#include "gate/judge/finding.h"

/* One scenario on one model. */
struct cell {
    struct td_unjudged counts;
    bool was_run; /* by the candidate, usably or not */
    bool has_run_on_branch;
};

static int by_scenario_and_model(const void *a, const void *b)
{
    const struct td_run *first = *(struct td_run *const *)a, *second = *(struct td_run *const *)b;
    int order = strcmp(first->scenario, second->scenario);
    return order ? order : strcmp(first->model, second->model);
}

static GArray *count_cells(const struct td_measurements *measurements)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    g_ptr_array_extend(runs, measurements->runs, NULL, NULL);
    g_ptr_array_sort(runs, by_scenario_and_model);
    const char *candidate = td_measurements_candidate(measurements);
    GArray *cells = g_array_new(false, true, sizeof(struct cell));
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (i == 0 || by_scenario_and_model(&runs->pdata[i - 1], &runs->pdata[i]) != 0)
            g_array_set_size(cells, cells->len + 1);
        struct cell *cell = &g_array_index(cells, struct cell, cells->len - 1);
        cell->counts.scenario = run->scenario;
        cell->counts.model = run->model;
        if (td_run_is_compared(run))
            cell->counts.runs[run->role]++;
        cell->was_run |=
            run->role == TD_ROLE_CANDIDATE || (run->left_out_reason && run->build == candidate);
        cell->has_run_on_branch |=
            run->has_run_on_branch || run->role == TD_ROLE_BASELINE || run->role == TD_ROLE_HISTORY;
    }
    return cells;
}

static size_t fewer_runs(const struct cell *cell, const struct td_policy *policy)
{
    const size_t *runs = cell->counts.runs;
    return policy->only_budgets ? runs[TD_ROLE_CANDIDATE] : td_fewer_runs(runs);
}

/* Where no model has enough runs of its own, the models are judged together or not at all. */
static bool has_full_model(const GArray *cells, const char *scenario,
                           const struct td_policy *policy)
{
    for (guint i = 0; i < cells->len; i++) {
        const struct cell *cell = &g_array_index(cells, struct cell, i);
        if (cell->counts.scenario == scenario &&
            fewer_runs(cell, policy) >= (size_t)policy->min_runs)
            return true;
    }
    return false;
}

GArray *td_find_unjudged(const struct td_measurements *measurements, const struct td_policy *policy)
{
    GArray *unjudged = g_array_new(false, false, sizeof(struct td_unjudged));
    g_autoptr(GArray) cells = count_cells(measurements);
    for (guint i = 0; i < cells->len; i++) {
        struct cell cell = g_array_index(cells, struct cell, i);
        size_t runs = fewer_runs(&cell, policy), wanted = (size_t)policy->min_runs;
        bool is_exempt = !cell.has_run_on_branch && !policy->only_budgets;
        if (!cell.was_run || is_exempt || runs >= wanted ||
            !td_policy_gates_scenario(policy, cell.counts.scenario) ||
            (runs > 0 && !has_full_model(cells, cell.counts.scenario, policy)))
            continue;
        cell.counts.verdict = runs > 0 ? TD_INCONCLUSIVE : TD_DATA_MISSING;
        cell.counts.more_runs = runs > 0 ? wanted - runs : 0;
        g_array_append_val(unjudged, cell.counts);
    }
    return unjudged;
}
