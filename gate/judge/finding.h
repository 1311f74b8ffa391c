/* What a gate finds for one metric in one scenario. It borrows from the measurements. */
#ifndef TD_FINDING_H
#define TD_FINDING_H

#include "gate/judge/devices.h"
#include "gate/judge/looks.h"
#include "gate/judge/verdict.h"
#include "gate/policy/policy.h"
#include "gate/stats/difference.h"

/* On one model, or on all. Amounts are on the finding's scale. */
struct td_comparison {
    const char *model; /* NULL for all */
    size_t runs[TD_COMPARED_GROUPS];
    bool two_peaked;
    struct td_difference difference;
    struct td_device_effect devices; /* of one model */
    bool could_be_devices;           /* its difference, or the lack of one */

    bool is_tested; /* the rest is set only then */
    enum td_verdict verdict;
    double weight;     /* in sharing false alarms */
    double p;          /* one-sided, before any correction */
    double half_width; /* of the interval */
    double detectable; /* the worsening that is found four times in five */
    bool is_doubtful;  /* it passes for now, but more runs may show a regression */
};

struct td_finding {
    const struct td_measurements *measurements;
    const struct td_series *series;
    struct td_rule rule;
    enum td_verdict verdict;
    char *reason;     /* where the numbers do not show it; may be NULL */
    size_t more_runs; /* a side on each model, if that would help an inconclusive one */
    /* Of several, the one that the verdict is about: it is past the budget, or it is the worst of
     * those that regressed or were let through while others did not. May be NULL. */
    const struct td_comparison *deciding_model;
    bool is_past_budget;        /* on the model of `worst` */
    const char *let_through_by; /* the rule's key by which a clear worsening passes; may be NULL */

    size_t runs[TD_COMPARED_GROUPS]; /* that have the metric, on any model */
    double baseline_median;          /* of those */
    bool is_logarithmic;             /* false if a value is zero or negative */
    struct td_comparison all;
    GArray *models;    /* of struct td_comparison: those that both sides ran on, by name */
    GArray *estimates; /* of struct td_estimate, beside them */
    struct {
        const char *model;
        double median;
    } worst; /* of the candidate's models */
};

static inline bool td_finding_is_gated(const struct td_finding *finding)
{
    return finding->rule.mode == TD_MODE_GATE;
}

/* Whether it keeps the gate from passing. */
static inline bool td_finding_fails(const struct td_finding *finding)
{
    return td_finding_is_gated(finding) && !td_verdict_is_green(finding->verdict);
}

static inline struct td_comparison *td_finding_model(const struct td_finding *finding, guint index)
{
    return &g_array_index(finding->models, struct td_comparison, index);
}

/* The runs of the side that has fewer. */
static inline size_t td_fewer_runs(const size_t runs[TD_COMPARED_GROUPS])
{
    return MIN(runs[TD_ROLE_BASELINE], runs[TD_ROLE_CANDIDATE]);
}

/* Groups the series' values by model and build, and estimates. Tests nothing yet. */
void td_finding_measure(struct td_finding *finding, const struct td_policy *policy);
void td_finding_clear(void *finding);

/* Frees `models` and `estimates` early, and leaves them NULL. */
void td_finding_drop_models(struct td_finding *finding);

/* Sets the verdict with its reason, in place of any earlier one. */
void td_finding_decide(struct td_finding *finding, enum td_verdict verdict, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static inline double td_finding_sign(const struct td_finding *finding)
{
    return td_direction_sign((enum td_direction)finding->rule.direction);
}

/* How much worse the candidate is, on the finding's scale. */
static inline double td_worsening(const struct td_finding *finding,
                                  const struct td_comparison *comparison)
{
    return td_finding_sign(finding) *
           (comparison->difference.candidate - comparison->difference.baseline);
}

/* The same as a share of the baseline, near enough to order changes by. */
double td_relative_worsening(const struct td_finding *finding,
                             const struct td_comparison *comparison);

/* The largest that the rule's floors or allowance let pass, likewise. */
double td_tolerated_worsening(const struct td_finding *finding,
                              const struct td_comparison *comparison);

/* A level on the finding's scale, in the metric's unit. */
double td_finding_value(const struct td_finding *finding, double level);

/* Makes the tests of a finding that has enough runs, and appends a struct td_alarm for each. */
void td_finding_plan_tests(struct td_finding *finding, const struct td_policy *policy,
                           GArray *alarms);

/* Runs them, and sets the verdict. */
void td_finding_test(struct td_finding *finding, const struct td_policy *policy,
                     const struct td_looks *looks);

/* These may change the verdict of a tested finding, of any one, and of a TD_NEW one. The second
 * returns whether there was a budget and enough runs to check it. */
void td_finding_doubt_devices(struct td_finding *finding);
bool td_finding_check_budget(struct td_finding *finding, const struct td_policy *policy);
void td_finding_check_newcomer(struct td_finding *finding, const struct td_policy *policy);

/* NULL if the sides do not share that model. Equal names have one address. */
const struct td_comparison *td_finding_model_named(const struct td_finding *finding,
                                                   const char *name);

/* Beyond its noise, whatever the floors. */
bool td_is_clearly_worse(const struct td_finding *finding, const struct td_comparison *comparison);

/* Makes it a regression, and names the worst model that regressed, of which there must be one. */
void td_finding_blame_model(struct td_finding *finding);

/* These add to a final verdict. The second gives a pass its reason, if that is a floor or an
 * allowance. */
void td_finding_find_deciding_model(struct td_finding *finding);
void td_finding_name_tolerance(struct td_finding *finding);

/* Whether any of its tests is. */
bool td_finding_is_doubtful(const struct td_finding *finding);

#endif
