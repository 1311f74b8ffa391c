#include "gate/result/reruns.h"

static void ask(struct td_gate_result *result, const char *scenario, const char *model, size_t runs)
{
    if (runs == 0)
        return;
    result->more_runs = MAX(result->more_runs, runs);
    struct td_rerun asked = {td_result_text(result, scenario), td_result_text(result, model), runs};
    for (guint i = 0; i < result->reruns->len; i++) {
        struct td_rerun *known = &g_array_index(result->reruns, struct td_rerun, i);
        if (known->scenario == asked.scenario && known->model == asked.model) {
            known->more_runs = MAX(known->more_runs, runs);
            return;
        }
    }
    g_array_append_val(result->reruns, asked);
}

static void ask_for_finding(struct td_gate_result *result, const struct td_finding *finding,
                            const struct td_policy *policy)
{
    const char *scenario = finding->series->scenario;
    bool is_doubtful = td_finding_is_doubtful(finding);
    for (guint i = 0; i < finding->models->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        size_t left = td_runs_left(finding->measurements, policy, scenario, model->model);
        if (!is_doubtful || finding->all.is_doubtful || model->is_doubtful)
            ask(result, scenario, model->model, MIN(finding->more_runs, left));
    }
}

static int by_scenario_and_model(const void *a, const void *b)
{
    const struct td_rerun *first = a, *second = b;
    int order = strcmp(first->scenario, second->scenario);
    return order ? order : strcmp(first->model, second->model);
}

void td_result_ask_for_runs(struct td_gate_result *result, const struct td_judgement *judgement)
{
    if (!judgement->policy->max_runs)
        return;
    result->reruns = g_array_new(false, false, sizeof(struct td_rerun));
    for (guint i = 0; judgement->verdict == TD_INCONCLUSIVE && i < judgement->findings->len; i++) {
        const struct td_finding *finding = td_judgement_finding(judgement, i);
        if (td_finding_is_gated(finding) && finding->verdict == TD_INCONCLUSIVE)
            ask_for_finding(result, finding, judgement->policy);
    }
    for (guint i = 0; judgement->verdict == TD_INCONCLUSIVE && i < judgement->unjudged->len; i++) {
        const struct td_unjudged *few = &g_array_index(judgement->unjudged, struct td_unjudged, i);
        size_t left =
            td_runs_left(judgement->measurements, judgement->policy, few->scenario, few->model);
        ask(result, few->scenario, few->model, MIN(few->more_runs, left));
    }
    g_array_sort(result->reruns, by_scenario_and_model);
}
