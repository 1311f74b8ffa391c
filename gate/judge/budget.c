/* Holds the candidate to a fixed limit, which needs no baseline. */
#include "gate/judge/finding.h"
#include "gate/measurements/units.h"

#include <math.h>

static bool could_be_devices(const struct td_finding *finding)
{
    for (guint i = 0; i < finding->models->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        double baseline = td_finding_value(finding, model->difference.baseline);
        if (model->model == finding->worst.model)
            return model->could_be_devices &&
                   td_finding_sign(finding) * (baseline - finding->rule.budget) <= 0;
    }
    return false;
}

bool td_finding_check_budget(struct td_finding *finding, const struct td_policy *policy)
{
    double budget = finding->rule.budget;
    size_t runs = finding->runs[TD_ROLE_CANDIDATE], wanted = (size_t)policy->min_runs;
    bool is_only_check = finding->verdict == TD_NEW;
    if (isnan(budget))
        return false;
    if (runs < wanted && is_only_check) {
        finding->more_runs = wanted - runs;
        td_finding_decide(finding, TD_INCONCLUSIVE, "too few runs for its budget: %zu", runs);
    }
    if (runs < wanted)
        return false;

    const char *model = finding->worst.model;
    bool is_past = td_finding_sign(finding) * (finding->worst.median - budget) > 0;
    g_autofree char *median = td_amount_text(finding->worst.median, finding->series->unit);
    g_autofree char *limit = td_amount_text(budget, finding->series->unit);
    finding->is_past_budget = is_past && !could_be_devices(finding);
    if (is_past ? finding->is_past_budget : is_only_check)
        td_finding_decide(finding, is_past ? TD_REGRESSION : TD_PASS,
                          "its median%s%s is %s, %s the budget of %s", *model ? " on " : "", model,
                          median, is_past ? "past" : "within", limit);
    return true;
}
