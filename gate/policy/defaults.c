#include "gate/policy/policy.h"

#include "gate/policy/unowned.h"

#include <math.h>
#include <string.h>

#define DEFAULT_FLOOR 0.02
#define MS 1e6

/* For the metrics of traces; the first row that matches applies. Few are gated, since every test
 * costs the others some power, and parts such as threads move with their whole. */
static const struct metric_default {
    const char *name, *unit;
    enum td_mode mode;
    double absolute_floor;
} metric_defaults[] = {
    {"cpu_time*", "ns", TD_MODE_GATE, 5 * MS},
    {"thread_cpu_time/[unknown]/*", "ns", TD_MODE_REPORT, 5 * MS},
    {"period/*", "ns", TD_MODE_GATE, 5 * MS},
    {"period/*", "*", TD_MODE_GATE, 0},
    {"slice_sum/*", "ns", TD_MODE_GATE, 1 * MS},
    {"startup/*", "ns", TD_MODE_GATE, 5 * MS},
    {"frame_p*", "ns", TD_MODE_GATE, 0.2 * MS},
    {"jank_rate/*", "*", TD_MODE_GATE, 0.01},
    {"missed_frame_rate/*", "*", TD_MODE_GATE, 0.01}, /* a dropped frame is in no other */
    {"?ss_peak/*", "bytes", TD_MODE_GATE, 1 << 20},
    {"heap_*", "bytes", TD_MODE_GATE, 1 << 18},
    {"slice_*", "ns", TD_MODE_REPORT, 0.1 * MS},
    {"*", "ns", TD_MODE_REPORT, 1 * MS},
    {"*", "bytes", TD_MODE_REPORT, 1 << 20},
    {"*", "?*", TD_MODE_REPORT, 0},
    {"*", "*", TD_MODE_GATE, 0}, /* without a unit, it is a plain measurement */
};

struct td_policy *td_policy_default(void)
{
    struct td_policy *policy = g_new(struct td_policy, 1);
    *policy = (struct td_policy){.false_alarm_rate = 0.04,
                                 .max_lost_share = 0.01,
                                 .min_runs = 3,
                                 .history_builds = 20,
                                 .others = TD_NOT_SET,
                                 .rules = g_array_new(false, false, sizeof(struct td_rule))};
    return policy;
}

void td_policy_free(struct td_policy *policy)
{
    g_array_unref(policy->rules);
    cJSON_Delete(policy->json);
    g_free(policy);
}

struct td_rule td_rule_make(const char *name, int mode)
{
    return (struct td_rule){.name = name,
                            .mode = mode,
                            .direction = TD_NOT_SET,
                            .required = TD_NOT_SET,
                            .floor = NAN,
                            .absolute_floor = NAN,
                            .budget = NAN,
                            .allowance = NAN,
                            .sensitivity = NAN};
}

bool td_rule_covers_scenario(const struct td_rule *rule, const char *scenario)
{
    return !rule->scenario || g_pattern_match_simple(rule->scenario, scenario);
}

bool td_rule_matches(const struct td_rule *rule, const struct td_series *series)
{
    /* A name can hold * or ? itself, which then match themselves too. */
    return g_pattern_match_simple(rule->name, series->name) &&
           td_rule_covers_scenario(rule, series->scenario);
}

bool td_policy_checks(const struct td_policy *policy, const struct td_rule *rule)
{
    return rule->mode == TD_MODE_GATE && (!policy->only_budgets || !isnan(rule->budget));
}

bool td_policy_has_budget(const struct td_policy *policy)
{
    for (guint i = 0; i < policy->rules->len; i++)
        if (!isnan(g_array_index(policy->rules, struct td_rule, i).budget))
            return true;
    return false;
}

bool td_policy_gates_scenario(const struct td_policy *policy, const char *scenario)
{
    for (guint i = 0; i < policy->rules->len; i++) {
        const struct td_rule *rule = &g_array_index(policy->rules, struct td_rule, i);
        if (!td_rule_covers_scenario(rule, scenario))
            continue;
        if (td_policy_checks(policy, rule))
            return true;
        if (g_str_equal(rule->name, "*"))
            return false;
    }
    return !policy->only_budgets &&
           (policy->others == TD_MODE_GATE || policy->others == TD_NOT_SET);
}

static struct td_rule first_match(const struct td_policy *policy, const struct td_series *series)
{
    for (guint i = 0; i < policy->rules->len; i++)
        if (td_rule_matches(&g_array_index(policy->rules, struct td_rule, i), series))
            return g_array_index(policy->rules, struct td_rule, i);
    return td_rule_make(NULL, policy->others);
}

/* Work moves between a CPU's types of core by chance, so one type's part is left to the sum,
 * unless a rule singles it out. */
static bool is_left_to_sum(const struct td_rule *rule, const struct td_series *series)
{
    return series->all_cores && (!rule->name || td_rule_matches(rule, series->all_cores));
}

static const struct metric_default *defaults_of(const struct td_series *series)
{
    static const struct metric_default own = {.mode = TD_MODE_GATE};
    if (td_series_is_own(series))
        return &own;
    const struct metric_default *defaults = metric_defaults;
    while (!g_pattern_match_simple(defaults->name, series->name) ||
           !g_pattern_match_simple(defaults->unit, series->unit))
        defaults++;
    return defaults;
}

struct td_rule td_policy_rule(const struct td_policy *policy, const struct td_series *series)
{
    const struct metric_default *defaults = defaults_of(series);
    struct td_rule rule = first_match(policy, series);
    bool names_it = rule.name && strstr(rule.name, "[unknown]");
    if (!names_it && td_policy_doubts_owner(policy, series)) {
        if (rule.mode != TD_MODE_GATE)
            rule = td_rule_make(NULL, TD_MODE_GATE);
        rule.required = false; /* a run that knows every owner has no such time */
    }
    if (rule.direction == TD_NOT_SET)
        rule.direction = (int)series->direction;
    if (rule.mode == TD_NOT_SET)
        rule.mode = (int)defaults->mode;
    bool cannot_fail =
        isnan(rule.budget) && (rule.direction == TD_NO_DIRECTION || policy->only_budgets);
    if (rule.mode == TD_MODE_GATE && (cannot_fail || is_left_to_sum(&rule, series)))
        rule.mode = TD_MODE_REPORT;
    if (isnan(rule.floor)) /* a floor must not hide what the policy wants seen */
        rule.floor = fmin(DEFAULT_FLOOR, rule.sensitivity / 2);
    if (isnan(rule.absolute_floor))
        rule.absolute_floor = defaults->absolute_floor;
    if (isnan(rule.allowance))
        rule.allowance = 0;
    return rule;
}
