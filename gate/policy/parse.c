#include "base/files/json_keys.h"
#include "base/files/user_file.h"
#include "gate/policy/policy.h"

static const char *const mode_names[] = {"gate", "report", "ignore", NULL};

#define POLICY(member) offsetof(struct td_policy, member)
static const struct td_key policy_keys[] = {
    {"false_alarm_percent", TD_KEY_PERCENT, POLICY(false_alarm_rate), .least = 0.01, .most = 25},
    {"max_lost_percent", TD_KEY_PERCENT, POLICY(max_lost_share), .least = 0, .most = 100},
    {"min_runs", TD_KEY_WHOLE, POLICY(min_runs), .least = 1, .most = 10000},
    {"history_builds", TD_KEY_WHOLE, POLICY(history_builds), .least = 0, .most = 1000},
    {"others", TD_KEY_WORD, POLICY(others), .words = mode_names},
    {"metrics", TD_KEY_LIST, .offset = POLICY(rules)},
    {0},
};

#define RULE(member) offsetof(struct td_rule, member)
static const struct td_key rule_keys[] = {
    {"name", TD_KEY_TEXT, .offset = RULE(name)},
    {"scenario", TD_KEY_TEXT, .offset = RULE(scenario)},
    {"mode", TD_KEY_WORD, RULE(mode), .words = mode_names},
    {"direction", TD_KEY_WORD, RULE(direction), .words = td_direction_names},
    {"required", TD_KEY_BOOLEAN, .offset = RULE(required)},
    {"floor_percent", TD_KEY_PERCENT, RULE(floor), .least = 0, .most = 10000},
    {"absolute_floor", TD_KEY_NUMBER, RULE(absolute_floor), .least = 0, .most = 1e100},
    {"budget", TD_KEY_NUMBER, RULE(budget), .least = -1e100, .most = 1e100},
    {"budget_percent", TD_KEY_PERCENT, RULE(allowance), .least = 0, .most = 10000},
    {"sensitivity_percent", TD_KEY_PERCENT, RULE(sensitivity), .least = 0.01, .most = 10000},
    {0},
};

static bool read_rule(const cJSON *json, struct td_rule *rule, struct td_error *err)
{
    /* A plain string is a rule with that name. */
    *rule = td_rule_make(cJSON_GetStringValue(json), TD_MODE_GATE);
    if (!rule->name && !td_read_keys(rule_keys, json, rule, err))
        return false;
    if (!rule->name)
        return td_fail(err, TD_E_USAGE, "it has no name");
    if (rule->sensitivity <= rule->floor || rule->sensitivity <= rule->allowance)
        return td_fail(err, TD_E_USAGE,
                       "sensitivity_percent must be above floor_percent and budget_percent");
    return true;
}

static bool read_policy(struct td_policy *policy, struct td_error *err)
{
    if (!td_read_keys(policy_keys, policy->json, policy, err))
        return false;
    const cJSON *rules = cJSON_GetObjectItem(policy->json, "metrics");
    bool gates_some = false;
    for (const cJSON *json = rules ? rules->child : NULL; json; json = json->next) {
        struct td_rule rule;
        if (!read_rule(json, &rule, err))
            return td_fail_within(err, "metrics[%u]", policy->rules->len);
        g_array_append_val(policy->rules, rule);
        gates_some |= rule.mode == TD_MODE_GATE;
    }
    if (gates_some && policy->others == TD_NOT_SET)
        policy->others = TD_MODE_REPORT;
    return true;
}

struct td_policy *td_policy_parse(struct td_bytes file, struct td_error *err)
{
    g_autoptr(td_policy) policy = td_policy_default();
    policy->json = td_user_file_json(file, err);
    return policy->json && read_policy(policy, err) ? g_steal_pointer(&policy) : NULL;
}
