/* From a finding's estimates to its verdict. */
#include "gate/judge/finding.h"

#include <math.h>

#define MISS_CHANCE 0.2 /* a change is detectable if it is missed no more often than this */
#define LEAST_WEIGHT 0.05

enum {
    MOST_MORE_RUNS = 1 << 14,
};

/* A worsening by `amount` in the metric's unit, on the finding's scale. */
static double on_scale(const struct td_finding *finding, const struct td_difference *difference,
                       double amount)
{
    double sign = td_finding_sign(finding);
    if (!finding->is_logarithmic)
        return amount;
    return sign * log1p(fmax(sign * amount / exp(difference->baseline), -1));
}

static double share_on_scale(const struct td_finding *finding,
                             const struct td_difference *difference, double share)
{
    return on_scale(finding, difference,
                    share * fabs(td_finding_value(finding, difference->baseline)));
}

static double floor_of(const struct td_finding *finding, const struct td_difference *difference)
{
    return fmax(share_on_scale(finding, difference, finding->rule.floor),
                on_scale(finding, difference, finding->rule.absolute_floor));
}

static double allowance_of(const struct td_finding *finding, const struct td_difference *difference)
{
    return share_on_scale(finding, difference, finding->rule.allowance);
}

double td_tolerated_worsening(const struct td_finding *finding,
                              const struct td_comparison *comparison)
{
    const struct td_difference *difference = &comparison->difference;
    return fmax(floor_of(finding, difference), allowance_of(finding, difference));
}

static double detectable(const struct td_finding *finding, const struct td_difference *difference,
                         double level)
{
    double significant = allowance_of(finding, difference) + td_amount_above(difference, level);
    return fmax(significant, floor_of(finding, difference)) +
           td_amount_above(difference, MISS_CHANCE);
}

static void plan_test(const struct td_finding *finding, struct td_comparison *comparison,
                      const struct td_policy *policy, double weight, GArray *alarms)
{
    const struct td_difference *difference = &comparison->difference;
    comparison->is_tested = true;
    /* A quiet metric shows a change of its floor's size at almost any level, so it needs less. */
    double need = pow(difference->error / floor_of(finding, difference), 2);
    if (policy->max_runs)
        need /= 2; /* the last look has about twice the runs of the first */
    comparison->weight = weight * fmax(fmin(need, 1), LEAST_WEIGHT);
    double room = floor_of(finding, difference) - allowance_of(finding, difference);
    struct td_alarm alarm = {.weight = comparison->weight,
                             .limit =
                                 difference->error > 0 ? td_chance_above(difference, room) : 0};
    if (td_finding_is_gated(finding))
        g_array_append_val(alarms, alarm);
}

/* Each model is tested too, or a regression on one would be averaged away. Together they get half
 * the share of the main test. */
void td_finding_plan_tests(struct td_finding *finding, const struct td_policy *policy,
                           GArray *alarms)
{
    plan_test(finding, &finding->all, policy, 1, alarms);
    guint count = finding->models->len;
    for (guint i = 0; count > 1 && i < count; i++) {
        struct td_comparison *model = td_finding_model(finding, i);
        if (td_fewer_runs(model->runs) >= (size_t)policy->min_runs && model->difference.df > 0)
            plan_test(finding, model, policy, 0.5 / count, alarms);
    }
}

static void run_test(const struct td_finding *finding, struct td_comparison *comparison,
                     const struct td_looks *looks, bool is_early)
{
    double last_level = td_level_of(looks->last, comparison->weight);
    double level = is_early ? td_level_of(looks->early, comparison->weight) : last_level;
    const struct td_difference *difference = &comparison->difference;
    double worsening = td_worsening(finding, comparison);
    double beyond_allowance = worsening - allowance_of(finding, difference);
    comparison->p = td_chance_above(difference, beyond_allowance);
    comparison->half_width = td_amount_above(difference, level);
    /* What the last look's level would find in these runs is doubtful at least, and so not lost. */
    comparison->detectable = detectable(finding, difference, last_level);

    double from = td_finding_value(finding, difference->baseline);
    double size = fabs(td_finding_value(finding, difference->candidate) - from);
    bool matters = size > fmax(finding->rule.floor * fabs(from), finding->rule.absolute_floor);
    comparison->verdict = TD_PASS;
    if (matters && beyond_allowance > comparison->half_width)
        comparison->verdict = TD_REGRESSION;
    else if (matters && -worsening > comparison->half_width)
        comparison->verdict = TD_IMPROVEMENT;
    if (comparison->verdict != TD_PASS && finding->rule.direction == TD_NO_DIRECTION)
        comparison->verdict = TD_CHANGED;
    comparison->is_doubtful = is_early && comparison->verdict == TD_PASS && matters &&
                              comparison->p < td_level_of(looks->doubt, comparison->weight);
}

static bool is_sensitive(const struct td_finding *finding, size_t more_runs, double level)
{
    struct td_difference difference = td_combine((struct td_estimate *)finding->estimates->data,
                                                 finding->estimates->len, more_runs);
    return detectable(finding, &difference, level) <=
           share_on_scale(finding, &difference, finding->rule.sensitivity);
}

static void check_sensitivity(struct td_finding *finding, double level)
{
    double percent = 100 * finding->rule.sensitivity;
    const struct td_difference *difference = &finding->all.difference;
    /* Where that share of the baseline is below the absolute floor, nobody wants to see it. */
    if (isnan(percent) || is_sensitive(finding, 0, level) ||
        share_on_scale(finding, difference, finding->rule.sensitivity) <=
            floor_of(finding, difference))
        return;
    if (!is_sensitive(finding, MOST_MORE_RUNS, level)) {
        td_finding_decide(finding, TD_INCONCLUSIVE,
                          "too noisy to show a change of %g%% with any number of runs", percent);
        return;
    }
    size_t too_few = 0; /* the most that are not enough, by bisection */
    for (size_t step = MOST_MORE_RUNS / 2; step > 0; step /= 2)
        if (!is_sensitive(finding, too_few + step, level))
            too_few += step;
    finding->more_runs = too_few + 1;
    td_finding_decide(finding, TD_INCONCLUSIVE, "too noisy to show a change of %g%%", percent);
}

/* The most that one of the comparison's models has. What is only reported asks for none. */
static size_t runs_left(const struct td_finding *finding, const struct td_comparison *comparison,
                        const struct td_policy *policy)
{
    size_t most = 0;
    for (guint i = 0; td_finding_is_gated(finding) && i < finding->models->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        if (comparison != &finding->all && comparison != model)
            continue;
        size_t left =
            td_runs_left(finding->measurements, policy, finding->series->scenario, model->model);
        most = MAX(most, left);
    }
    return most;
}

bool td_finding_is_doubtful(const struct td_finding *finding)
{
    bool is_doubtful = finding->all.is_doubtful;
    for (guint i = 0; i < finding->models->len; i++)
        is_doubtful |= td_finding_model(finding, i)->is_doubtful;
    return is_doubtful;
}

void td_finding_test(struct td_finding *finding, const struct td_policy *policy,
                     const struct td_looks *looks)
{
    size_t left = runs_left(finding, &finding->all, policy);
    run_test(finding, &finding->all, looks, left > 0);
    finding->verdict = finding->all.verdict;
    bool has_regressed_model = false;
    for (guint i = 0; i < finding->models->len; i++) {
        struct td_comparison *model = td_finding_model(finding, i);
        if (finding->models->len == 1) {
            struct td_comparison own = *model;
            *model = finding->all;
            model->model = own.model;
            model->devices = own.devices;
        } else if (model->is_tested) {
            run_test(finding, model, looks, runs_left(finding, model, policy) > 0);
        }
        has_regressed_model |= model->is_tested && model->verdict == TD_REGRESSION;
    }
    if (has_regressed_model && finding->verdict != TD_REGRESSION)
        td_finding_blame_model(finding);
    if (finding->verdict != TD_REGRESSION && td_finding_is_doubtful(finding)) {
        finding->more_runs = left;
        td_finding_decide(finding, TD_INCONCLUSIVE, "it may be worse");
    } else if (finding->verdict == TD_PASS) {
        check_sensitivity(finding, td_level_of(looks->last, finding->all.weight));
    }
}
