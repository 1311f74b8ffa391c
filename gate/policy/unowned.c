#include "gate/policy/unowned.h"

#include <string.h>

#define THREAD_PREFIX "thread_"

static const struct family {
    const char *prefix, *unowned;
    bool is_gated_by_default;
} families[] = {
    {"cpu_time/", TD_UNOWNED_CPU_TIME, true},
    {"runnable_time/", "runnable_time/[unknown]", false},
    {"blocked_time/", "blocked_time/[unknown]", false},
};

static const char *without_thread_prefix(const char *name)
{
    return g_str_has_prefix(name, THREAD_PREFIX) ? name + strlen(THREAD_PREFIX) : name;
}

static bool gates_family(const struct td_policy *policy, const struct family *family,
                         const char *scenario)
{
    bool gates_a_process = false;
    for (guint i = 0; i < policy->rules->len; i++) {
        const struct td_rule *rule = &g_array_index(policy->rules, struct td_rule, i);
        if (!td_rule_covers_scenario(rule, scenario))
            continue;
        bool gates = rule->mode == TD_MODE_GATE;
        if (g_str_equal(rule->name, family->unowned))
            return gates; /* the user has thought of it */
        if (g_pattern_match_simple(rule->name, family->unowned))
            return gates || gates_a_process;
        gates_a_process |=
            gates && g_str_has_prefix(without_thread_prefix(rule->name), family->prefix);
    }
    return gates_a_process || policy->others == TD_MODE_GATE ||
           (policy->others == TD_NOT_SET && family->is_gated_by_default);
}

bool td_policy_doubts_owner(const struct td_policy *policy, const struct td_series *series)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (g_str_has_prefix(without_thread_prefix(series->name), families[i].unowned))
            return gates_family(policy, &families[i], series->scenario);
    return false;
}
