/* Holds the candidate to a fixed limit, which needs no baseline. */
#include "gate/judge/finding.h"
#include "gate/measurements/units.h"

#include <math.h>

static bool could_be_devices(const struct td_finding *finding)
{
    const struct td_comparison *model = td_finding_model_named(finding, finding->worst.model);
    if (!model || !model->could_be_devices)
        return false;
    double baseline = td_finding_value(finding, model->difference.baseline);
    return td_finding_sign(finding) * (baseline - finding->rule.budget) <= 0;
}

static void decide(struct td_finding *finding, enum td_verdict verdict)
{
    const char *model = finding->worst.model, *unit = finding->series->unit;
    double gap = fabs(finding->worst.median - finding->rule.budget);
    g_autofree char *median = td_amount_text(finding->worst.median, unit);
    g_autofree char *limit = td_amount_text(finding->rule.budget, unit);
    g_autofree char *excess = td_amount_text(gap, unit);
    bool looks_equal = verdict == TD_REGRESSION && g_str_equal(median, limit);
    td_finding_decide(finding, verdict, "its median%s%s is %s, %s the budget of %s%s%s",
                      *model ? " on " : "", model, median,
                      verdict == TD_REGRESSION ? "past" : "within", limit,
                      looks_equal ? " by " : "", looks_equal ? excess : "");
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

    bool is_past = td_finding_sign(finding) * (finding->worst.median - budget) > 0;
    finding->is_past_budget = is_past && !could_be_devices(finding);
    if (finding->is_past_budget)
        decide(finding, TD_REGRESSION);
    else if (!is_past && (is_only_check || finding->verdict == TD_PASS))
        decide(finding, TD_PASS);
    return true;
}
