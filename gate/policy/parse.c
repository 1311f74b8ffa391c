#include "base/files/user_file.h"
#include "gate/policy/policy.h"

#include <math.h>

enum kind {
    TEXT,
    WORD,
    BOOLEAN,
    WHOLE,
    NUMBER,
    PERCENT,
    RULES,
};

struct key {
    const char *name;
    enum kind kind;
    size_t offset;
    double least, most;
    const char *const *words;
};

static const char *const mode_names[] = {"gate", "report", "ignore", NULL};

#define POLICY(member) offsetof(struct td_policy, member)
static const struct key policy_keys[] = {
    {"false_alarm_percent", PERCENT, POLICY(false_alarm_rate), 0.01, 25, NULL},
    {"max_lost_percent", PERCENT, POLICY(max_lost_share), 0, 100, NULL},
    {"min_runs", WHOLE, POLICY(min_runs), 1, 10000, NULL},
    {"history_builds", WHOLE, POLICY(history_builds), 0, 1000, NULL},
    {"others", WORD, POLICY(others), .words = mode_names},
    {"metrics", RULES, .offset = POLICY(rules)},
    {0},
};

#define RULE(member) offsetof(struct td_rule, member)
static const struct key rule_keys[] = {
    {"name", TEXT, .offset = RULE(name)},
    {"scenario", TEXT, .offset = RULE(scenario)},
    {"mode", WORD, RULE(mode), .words = mode_names},
    {"direction", WORD, RULE(direction), .words = td_direction_names},
    {"required", BOOLEAN, .offset = RULE(required)},
    {"floor_percent", PERCENT, RULE(floor), 0, 10000, NULL},
    {"absolute_floor", NUMBER, RULE(absolute_floor), 0, 1e100, NULL},
    {"budget", NUMBER, RULE(budget), -1e100, 1e100, NULL},
    {"budget_percent", PERCENT, RULE(allowance), 0, 10000, NULL},
    {"sensitivity_percent", PERCENT, RULE(sensitivity), 0.01, 10000, NULL},
    {0},
};

static bool read_word(const struct key *key, const cJSON *json, int *out, struct td_error *err)
{
    for (int i = 0; cJSON_IsString(json) && key->words[i]; i++) {
        if (g_ascii_strcasecmp(key->words[i], json->valuestring) == 0) {
            *out = i;
            return true;
        }
    }
    g_autofree char *words = g_strjoinv(", ", (char **)key->words);
    return td_fail(err, TD_E_USAGE, "%s takes one of %s", key->name, words);
}

static bool read_number(const struct key *key, const cJSON *json, void *out, struct td_error *err)
{
    double number = cJSON_GetNumberValue(json);
    if (!(number >= key->least && number <= key->most) ||
        (key->kind == WHOLE && number != floor(number)))
        return td_fail(err, TD_E_USAGE, "%s takes a %snumber from %g to %g", key->name,
                       key->kind == WHOLE ? "whole " : "", key->least, key->most);
    if (key->kind == WHOLE)
        *(int *)out = (int)number;
    else
        *(double *)out = key->kind == PERCENT ? number / 100 : number;
    return true;
}

static bool read_value(const struct key *key, const cJSON *json, void *out, struct td_error *err)
{
    switch (key->kind) {
    case TEXT:
        *(const char **)out = cJSON_GetStringValue(json);
        return cJSON_IsString(json) || td_fail(err, TD_E_USAGE, "%s takes a string", key->name);
    case WORD:
        return read_word(key, json, out, err);
    case BOOLEAN:
        *(int *)out = cJSON_IsTrue(json);
        return cJSON_IsBool(json) || td_fail(err, TD_E_USAGE, "%s takes true or false", key->name);
    case RULES:
        return cJSON_IsArray(json) || td_fail(err, TD_E_USAGE, "%s takes a list", key->name);
    default:
        return read_number(key, json, out, err);
    }
}

static bool fail_unknown(const struct key *keys, const char *name, struct td_error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct key *key = keys; key->name; key++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", key->name);
    return td_fail(err, TD_E_USAGE, "there is no key \"%s\"; the keys are %s", name, known->str);
}

/* Keys that start with _ or $ are left for comments and editors. */
static bool read_object(const struct key *keys, const cJSON *object, void *out,
                        struct td_error *err)
{
    if (!cJSON_IsObject(object))
        return td_fail(err, TD_E_USAGE, "it must be a JSON object");
    for (const cJSON *member = object->child; member; member = member->next) {
        const struct key *key = keys;
        while (key->name && g_ascii_strcasecmp(key->name, member->string) != 0)
            key++;
        if (strspn(member->string, "_$"))
            continue;
        if (!key->name)
            return fail_unknown(keys, member->string, err);
        if (cJSON_GetObjectItem(object, key->name) != member)
            return td_fail(err, TD_E_USAGE, "%s is given twice", key->name);
        if (!cJSON_IsNull(member) && !read_value(key, member, (char *)out + key->offset, err))
            return false;
    }
    return true;
}

static bool read_rule(const cJSON *json, struct td_rule *rule, struct td_error *err)
{
    /* A plain string is a rule with that name. */
    *rule = td_rule_make(cJSON_GetStringValue(json), TD_MODE_GATE);
    if (!rule->name && !read_object(rule_keys, json, rule, err))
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
    if (!read_object(policy_keys, policy->json, policy, err))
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
