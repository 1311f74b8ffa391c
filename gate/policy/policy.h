/* What a gate judges, and how strictly. Shares are fractions here, and percentages in the file.
 * A policy owns its text, and does not change once read. */
#ifndef TD_POLICY_H
#define TD_POLICY_H

#include "base/bytes.h"
#include "base/error.h"
#include "gate/measurements/measurements.h"

#include <cJSON.h>

enum td_mode {
    TD_MODE_GATE,
    TD_MODE_REPORT,
    TD_MODE_IGNORE,
};

enum {
    TD_NOT_SET = -1,
};

/* What the file leaves out is NAN, or TD_NOT_SET. */
struct td_rule {
    const char *name, *scenario;  /* patterns with * and ?; a NULL scenario is any */
    int mode;                     /* enum td_mode */
    int direction;                /* enum td_direction */
    int required;                 /* whether its absence fails the gate */
    double floor, absolute_floor; /* a smaller change is none */
    double budget;                /* the worst value that is allowed */
    double allowance;             /* only a change that is clearly beyond this counts */
    double sensitivity;           /* the change that the runs must be able to show */
};

struct td_policy {
    double false_alarm_rate;
    double max_lost_share; /* of a run's events */
    int min_runs;          /* a side */
    size_t max_runs;       /* a side in a scenario on a model, from --max-runs; or 0 */
    int history_builds;
    bool only_budgets; /* the gate has no baseline; set by the caller, not by the file */
    int others;        /* enum td_mode for metrics that no rule matches, or TD_NOT_SET */
    GArray *rules;     /* of struct td_rule; the first that matches applies */
    cJSON *json;       /* as given; NULL for the default policy */
};

struct td_policy *td_policy_default(void);

/* Fails with TD_E_USAGE, naming the key. */
struct td_policy *td_policy_parse(struct td_bytes file, struct td_error *err);

void td_policy_free(struct td_policy *policy);
typedef struct td_policy td_policy;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_policy, td_policy_free)

/* A rule that sets only these two. */
struct td_rule td_rule_make(const char *name, int mode);

bool td_rule_covers_scenario(const struct td_rule *rule, const char *scenario);
bool td_rule_matches(const struct td_rule *rule, const struct td_series *series);

/* Whether the rule gates what it matches, given what the gate has to check it with. */
bool td_policy_checks(const struct td_policy *policy, const struct td_rule *rule);

bool td_policy_has_budget(const struct td_policy *policy);

/* False if no metric of the scenario could be gated. */
bool td_policy_gates_scenario(const struct td_policy *policy, const char *scenario);

/* The rule for a metric, with its mode, direction, floors and allowance filled in. */
struct td_rule td_policy_rule(const struct td_policy *policy, const struct td_series *series);

#endif
