#include "gate/stats/difference.h"

#include "gate/stats/student.h"

#include <math.h>

/* The search for the level. It may end above 1, since weights are small and td_level_of caps it. */
#define HIGHEST_LEVEL_PER_WEIGHT 1000.0

enum {
    BISECTION_ROUNDS = 40, /* they find the level to about ten digits */
};

/* A sum of independent variances. By Satterthwaite's formula it has value^2 / squares_per_df
 * degrees of freedom. */
struct variance_sum {
    double value, squares_per_df;
};

static void add_variance(struct variance_sum *sum, struct td_variance variance, double factor)
{
    double part = variance.value * factor;
    sum->value += part;
    if (variance.df > 0)
        sum->squares_per_df += part * part / variance.df;
}

/* The variance of a difference of means is that of a run divided by this. */
static double weight_of(const struct td_estimate *model, size_t more_runs)
{
    return 1 / (1 / (double)(model->baseline_runs + more_runs) +
                1 / (double)(model->candidate_runs + more_runs));
}

/* Satterthwaite's, but no more than were measured and are to come. 0 if none were measured. */
static double df_of(struct variance_sum sum, double measured_df, double more_df)
{
    if (measured_df > 0 && sum.squares_per_df > 0)
        return fmin(sum.value * sum.value / sum.squares_per_df, measured_df + more_df);
    return measured_df;
}

struct td_difference td_combine(const struct td_estimate *models, size_t count, size_t more_runs)
{
    struct td_variance pooled_run = {0};
    double total_weight = 0;
    for (size_t i = 0; i < count; i++) {
        td_variance_pool(&pooled_run, models[i].run);
        total_weight += weight_of(&models[i], more_runs);
    }

    struct td_difference difference = {0};
    struct variance_sum sum = {0};
    struct td_variance build = {0};
    double more_df_per_model = TD_COMPARED_GROUPS * (double)more_runs;
    double pooled_factor = 0;
    for (size_t i = 0; i < count; i++) {
        const struct td_estimate *model = &models[i];
        double weight = weight_of(model, more_runs);
        double share = weight / total_weight;
        difference.baseline += share * model->baseline;
        difference.candidate += share * model->candidate;

        double factor = share * share / weight;
        struct td_variance run = {model->run.value, model->run.df + more_df_per_model};
        if (model->run.df > 0)
            add_variance(&sum, run, factor);
        else /* one run a side says nothing about its noise, so it borrows the other models' */
            pooled_factor += factor;

        add_variance(&sum, model->devices, share * share);
        build.value += share * model->build.value;
        build.df = fmax(build.df, model->build.df);
    }
    add_variance(&sum, pooled_run, pooled_factor);
    /* Once for each side's build. The models share those builds, so this does not average out. */
    add_variance(&sum, build, TD_COMPARED_GROUPS);

    difference.error = sqrt(sum.value);
    difference.df = df_of(sum, pooled_run.df + build.df, more_df_per_model * (double)count);
    return difference;
}

double td_chance_above(const struct td_difference *difference, double amount)
{
    if (difference->error > 0 && isfinite(amount / difference->error))
        return td_student_tail(amount / difference->error, difference->df);
    return amount > 0 ? 0 : 1; /* there is no noise, or none to speak of next to the amount */
}

double td_amount_above(const struct td_difference *difference, double chance)
{
    return difference->error * td_student_critical_value(chance, difference->df);
}

/* Bonferroni's bound on the chance that any test raises a false alarm. */
static double chance_of_any(const struct td_alarm *alarms, size_t count, double level_per_weight)
{
    double chance = 0;
    for (size_t i = 0; i < count; i++)
        chance += fmin(level_per_weight * alarms[i].weight, alarms[i].limit);
    return chance;
}

struct td_levels td_share_alarms(const struct td_alarm *alarms, size_t count, double rate)
{
    double low = rate / fmax((double)count, 1); /* plain Bonferroni, which is always safe */
    double high = HIGHEST_LEVEL_PER_WEIGHT;
    for (int round = 0; round < BISECTION_ROUNDS; round++) {
        double middle = sqrt(low * high); /* geometric, as the two are orders of magnitude apart */
        if (chance_of_any(alarms, count, middle) <= rate)
            low = middle;
        else
            high = middle;
    }
    return (struct td_levels){.per_weight = low, .most = rate};
}

double td_level_of(struct td_levels levels, double weight)
{
    return fmin(levels.per_weight * weight, levels.most);
}
