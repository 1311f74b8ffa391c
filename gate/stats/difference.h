/* The one-sided t-test of a difference, and how a gate's tests share its false alarms. No state. */
#ifndef TD_DIFFERENCE_H
#define TD_DIFFERENCE_H

#include "gate/stats/estimate.h"

struct td_difference {
    double baseline, candidate;
    double error, df; /* of candidate - baseline; df is 0 if the noise is unknown */
};

/* Averages the models' own differences, each weighted by its runs, so the mix of models cancels.
 * With `more_runs` it is what that many more runs of each side on each model would give. */
struct td_difference td_combine(const struct td_estimate *models, size_t count, size_t more_runs);

/* The chance that noise alone gives more than `amount`. */
double td_chance_above(const struct td_difference *difference, double amount);

/* What noise alone exceeds with that chance; NaN if the noise is unknown. */
double td_amount_above(const struct td_difference *difference, double chance);

struct td_alarm {
    double weight; /* its share, from 0 to 1 */
    double limit;  /* the chance that noise even passes its floor */
};

struct td_levels {
    double per_weight; /* a test's significance level is this times its weight, */
    double most;       /* up to this */
};

/* Significance levels such that all tests together raise a false alarm with at most the chance
 * `rate`. As weighted Bonferroni, but a test too quiet to reach its floor leaves its share to the
 * others. */
struct td_levels td_share_alarms(const struct td_alarm *alarms, size_t count, double rate);

double td_level_of(struct td_levels levels, double weight);

#endif
