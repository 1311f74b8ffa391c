#include "gate/stats/difference.h"

#include "gate/stats/student.h"

#include <math.h>

/* A sum of independent variances, with Satterthwaite's degrees of freedom. */
struct sum {
    double value, spread;
};

static void add_variance(struct sum *sum, struct td_variance variance, double factor)
{
    double part = variance.value * factor;
    sum->value += part;
    if (variance.df > 0)
        sum->spread += part * part / variance.df;
}

/* The variance of a difference of means is that of a run divided by this. */
static double weight_of(const struct td_estimate *model, size_t more_runs)
{
    return 1 / (1 / (double)(model->baseline_runs + more_runs) +
                1 / (double)(model->candidate_runs + more_runs));
}

struct td_difference td_combine(const struct td_estimate *models, size_t count, size_t more_runs)
{
    struct td_difference difference = {0};
    struct td_variance pooled = {0};
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        td_variance_pool(&pooled, models[i].run);
        total += weight_of(&models[i], more_runs);
    }

    struct sum sum = {0};
    double borrowed = 0;
    struct td_variance build = {0};
    for (size_t i = 0; i < count; i++) {
        const struct td_estimate *model = &models[i];
        double weight = weight_of(model, more_runs), share = weight / total;
        difference.baseline += share * model->baseline;
        difference.candidate += share * model->candidate;
        if (model->run.df > 0)
            add_variance(
                &sum, (struct td_variance){model->run.value, model->run.df + 2 * (double)more_runs},
                share * share / weight);
        else /* one run a side says nothing about its noise */
            borrowed += share * share / weight;
        build = (struct td_variance){build.value + share * model->build.value,
                                     fmax(build.df, model->build.df)};
    }
    add_variance(&sum, pooled, borrowed);
    add_variance(&sum, build, 2); /* the models share their builds, so this does not average out */

    difference.error = sqrt(sum.value);
    double most = pooled.df + build.df;
    difference.df = most > 0 && sum.spread > 0 ? fmin(sum.value * sum.value / sum.spread,
                                                      most + 2 * (double)(more_runs * count))
                                               : most;
    return difference;
}

double td_chance_above(const struct td_difference *difference, double amount)
{
    if (difference->error > 0 && isfinite(amount / difference->error))
        return td_student_tail(amount / difference->error, difference->df);
    return amount > 0 ? 0 : 1;
}

double td_amount_above(const struct td_difference *difference, double chance)
{
    return difference->error * td_student_critical_value(chance, difference->df);
}

struct td_levels td_share_alarms(const struct td_alarm *alarms, size_t count, double rate)
{
    double low = rate / fmax((double)count, 1), high = 1000;
    for (int round = 0; round < 40; round++) {
        double level = sqrt(low * high), spent = 0;
        for (size_t i = 0; i < count; i++)
            spent += fmin(level * alarms[i].weight, alarms[i].limit);
        *(spent <= rate ? &low : &high) = level;
    }
    return (struct td_levels){low, rate};
}

double td_level_of(struct td_levels levels, double weight)
{
    return fmin(levels.per_weight * weight, levels.most);
}
