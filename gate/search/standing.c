#include "gate/search/standing.h"

#include <math.h>

#define LEAST_REST 0.1   /* of the process, for each rival that is left out of it, or for none */
#define LEAST_EXCESS 0.5 /* of a cost's own growth */
#define REST_GREW 0.25   /* its share of the growth from which on the device may be slower */
#define DEVICE_PACE 0.1  /* the least that a slower device slows the rest, against any one cost */
#define WEAK_CHANCE 0.05

enum {
    MOST_RIVALS = 2,
};

static double excess_over(struct td_amount cost, struct td_amount rest)
{
    double pace = rest.baseline > 0 ? fmax(rest.candidate / rest.baseline, 1) : 1;
    double excess = cost.candidate - pace * cost.baseline;
    return excess >= LEAST_EXCESS * td_gain(cost) ? excess : 0;
}

/* A run's speed moves all its costs together, so a cost's share often shows a change that its
 * amount cannot. Noise in the rest does the opposite. Both must rise, and one of them clearly. */
static double excess_among(const struct td_field *field, const double *values,
                           struct td_growth growth, const double *rest_values)
{
    g_autofree double *shares = g_new(double, field->runs->len);
    for (guint i = 0; i < field->runs->len; i++)
        shares[i] = values[i] > 0 ? values[i] / (values[i] + fmax(rest_values[i], 0)) : 0;
    double share_chance = td_growth_of(field->runs, shares).chance;
    if (fmax(share_chance, growth.chance) > WEAK_CHANCE ||
        fmin(share_chance, growth.chance) > field->chance)
        return 0;

    /* A slower device does not slow all code alike. What it slows most is still innocent. */
    struct td_growth rest = td_growth_of(field->runs, rest_values);
    double excess = excess_over(growth.amount, rest.amount);
    double both = td_gain(growth.amount) + td_gain(rest.amount);
    bool has_rest_grown = rest.chance < WEAK_CHANCE && td_gain(rest.amount) > REST_GREW * both &&
                          !td_lags(rest.amount, growth.amount, DEVICE_PACE);
    return has_rest_grown && excess < LEAST_EXCESS * both ? 0 : excess;
}

static struct td_amount subtract(const GArray *runs, double *from, const double *values)
{
    for (guint i = 0; i < runs->len; i++)
        from[i] -= values[i];
    return td_growth_of(runs, from).amount;
}

struct td_standing td_standing_of(const struct td_field *field, const double *values)
{
    struct td_growth growth = td_growth_of(field->runs, values);
    struct td_standing standing = {.amount = growth.amount};
    bool is_clear = growth.chance <= field->chance;
    if (!field->is_time) {
        standing.excess = is_clear ? td_gain(growth.amount) : 0;
        return standing;
    }
    g_autofree double *rest_values = g_memdup2(field->whole, field->runs->len * sizeof(double));
    struct td_amount rest = subtract(field->runs, rest_values, values);
    double least_rest = LEAST_REST * (rest.baseline + growth.amount.baseline);
    standing.is_alone = rest.baseline <= least_rest;
    if (standing.is_alone) {
        standing.excess = is_clear ? excess_over(growth.amount, rest) : 0;
        return standing;
    }
    standing.excess = excess_among(field, values, growth, rest_values);
    for (guint i = 0; standing.excess == 0 && i < MIN(field->rivals->len, MOST_RIVALS); i++)
        if (subtract(field->runs, rest_values, field->rivals->pdata[i]).baseline >
            (i + 1) * least_rest)
            standing.excess = excess_among(field, values, growth, rest_values);
    return standing;
}
