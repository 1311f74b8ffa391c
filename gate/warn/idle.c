/* Rules that look like a check, but can never fail the gate. */
#include "gate/warn/checks.h"

#include <math.h>

static bool has_limit(const struct td_rule *rule)
{
    return !isnan(rule->budget) || !isnan(rule->allowance) || !isnan(rule->sensitivity) ||
           rule->required == true;
}

/* NULL if the rule, which matches the series, can fail by it. */
static const char *why_idle_on(const struct td_policy *policy, const struct td_rule *rule,
                               const struct td_series *series)
{
    struct td_rule applied = td_policy_rule(policy, series);
    if (applied.name != rule->name) /* each rule has its own copy of its name */
        return "an earlier rule takes every metric that it matches";
    if (policy->only_budgets && isnan(rule->budget))
        return "it has no budget, and there is no baseline";
    if (applied.direction == TD_NO_DIRECTION && isnan(rule->budget))
        return "its metrics have no direction; give it one, or a budget";
    if (applied.mode != TD_MODE_GATE)
        return "its metrics are judged only as part of their sum over all cores";
    if (applied.direction == TD_HIGHER_IS_BETTER && isnan(rule->budget) &&
        fmax(applied.floor, applied.allowance) >= 1)
        return "it allows a fall of 100%";
    return NULL;
}

static const char *why_idle(const struct td_policy *policy, const struct td_rule *rule,
                            const struct td_measurements *measurements)
{
    if (rule->mode != TD_MODE_GATE)
        return has_limit(rule) ? "it sets a limit, but its mode is not \"gate\"" : NULL;
    const char *reason = NULL;
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (!td_rule_matches(rule, series))
            continue;
        reason = why_idle_on(policy, rule, series);
        if (!reason)
            return NULL;
    }
    return reason;
}

void td_warn_of_idle_rules(struct td_gate_result *result, const struct td_judgement *judgement)
{
    const struct td_policy *policy = judgement->policy;
    for (guint i = 0; i < policy->rules->len; i++) {
        const struct td_rule *rule = &g_array_index(policy->rules, struct td_rule, i);
        const char *reason = why_idle(policy, rule, judgement->measurements);
        if (reason)
            td_result_warn(result, "the rule metrics[%u], \"%s\", can never fail: %s", i,
                           rule->name, reason);
    }
}
