/* How much a cost grew from one side's runs to the other's, and whether noise could do that.
 *
 * `runs` are struct td_weighted_run, and `values` has one number for each. No state. */
#ifndef TD_SEARCH_GROWTH_H
#define TD_SEARCH_GROWTH_H

#include "store/costs.h"

/* How often noise may give a lead, over all that were searched. */
#define TD_FALSE_LEAD_RATE 0.02

/* Means per run. */
struct td_amount {
    double baseline, candidate;
};

struct td_growth {
    struct td_amount amount;
    double chance; /* that noise alone gives such a rise; 1 if the runs are too few to tell */
};

static inline double td_gain(struct td_amount amount)
{
    return amount.candidate - amount.baseline;
}

static inline double td_both_sides(struct td_amount amount)
{
    return amount.baseline + amount.candidate;
}

static inline struct td_amount td_plus(struct td_amount a, struct td_amount b)
{
    return (struct td_amount){a.baseline + b.baseline, a.candidate + b.candidate};
}

static inline struct td_amount td_minus(struct td_amount a, struct td_amount b)
{
    return (struct td_amount){a.baseline - b.baseline, a.candidate - b.candidate};
}

/* Whether `a` grew at less than `pace` times the rate of `b`. Anything old lags what is new. */
static inline bool td_lags(struct td_amount a, struct td_amount b, double pace)
{
    return td_gain(a) * b.baseline < pace * td_gain(b) * a.baseline;
}

static inline const struct td_weighted_run *td_run_at(const GArray *runs, guint index)
{
    return &g_array_index(runs, struct td_weighted_run, index);
}

/* Gives each run the other side's share of its peers as its weight, so that both sides weigh the
 * same among them, as in the gate's test. Removes those that have no peer on the other side. */
void td_weigh_runs(GArray *runs);

/* The runs must have been weighed. */
struct td_growth td_growth_of(const GArray *runs, const double *values);

#endif
