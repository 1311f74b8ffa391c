#include "gate/explain/waits_shift.h"

#include "gate/stats/difference.h"

#include <math.h>

#define FALSE_CLAIM_CHANCE 0.02 /* in each direction */
#define ROUNDING 1e-9           /* of a level: a smaller change is none */

double *td_run_values(const struct td_wait_runs *runs)
{
    double *values = g_new(double, runs->weighted->len + 1);
    for (guint i = 0; i < runs->weighted->len; i++)
        values[i] = NAN;
    return values;
}

/* The runs of one side on one model. */
struct side {
    double mean;
    size_t count; /* unequal weights make the mean as noisy as that of fewer runs */
    struct td_variance variance;
};

static struct side side_of(const struct td_wait_runs *runs, const double *values, const char *model,
                           enum td_stored_role role)
{
    g_autofree double *own = td_run_values(runs);
    size_t count = 0;
    double weight = 0, squares = 0, sum = 0;
    for (guint i = 0; i < runs->weighted->len; i++) {
        const struct td_weighted_run *run =
            &g_array_index(runs->weighted, struct td_weighted_run, i);
        if (run->role != role || isnan(values[i]) || g_strcmp0(td_split_of(runs, i)->model, model))
            continue;
        own[count++] = values[i];
        weight += run->weight;
        squares += run->weight * run->weight;
        sum += run->weight * (values[i] - own[0]); /* so that equal values have an exact mean */
    }
    if (!count)
        return (struct side){0};
    struct side side = {.mean = own[0] + sum / weight,
                        .count = (size_t)round(weight * weight / squares)};
    if (count > 1)
        side.variance =
            (struct td_variance){td_variance_of((struct td_group){own, count}), (double)count - 1};
    return side;
}

static bool is_first_of_model(const struct td_wait_runs *runs, guint run)
{
    guint first = 0;
    while (g_strcmp0(td_split_of(runs, first)->model, td_split_of(runs, run)->model))
        first++;
    return first == run;
}

static void add_model(GArray *models, const struct td_wait_runs *runs, const double *values,
                      const char *model)
{
    struct side baseline = side_of(runs, values, model, TD_STORED_BASELINE);
    struct side candidate = side_of(runs, values, model, TD_STORED_CANDIDATE);
    if (!baseline.count || !candidate.count)
        return;
    struct td_estimate estimate = {.baseline = baseline.mean,
                                   .candidate = candidate.mean,
                                   .baseline_runs = baseline.count,
                                   .candidate_runs = candidate.count,
                                   .run = baseline.variance};
    td_variance_pool(&estimate.run, candidate.variance);
    g_array_append_val(models, estimate);
}

struct td_shift td_shift_of(const struct td_wait_runs *runs, const double *values, size_t tests)
{
    g_autoptr(GArray) models = g_array_new(false, false, sizeof(struct td_estimate));
    for (guint i = 0; i < runs->weighted->len; i++)
        if (is_first_of_model(runs, i))
            add_model(models, runs, values, td_split_of(runs, i)->model);
    if (!models->len)
        return (struct td_shift){NAN, NAN, NAN, NAN, false};

    struct td_difference difference =
        td_combine((struct td_estimate *)models->data, models->len, 0);
    struct td_shift shift = {.baseline = difference.baseline,
                             .candidate = difference.candidate,
                             .change = difference.candidate - difference.baseline,
                             .noise = NAN};
    if (difference.df > 0)
        shift.noise = td_amount_above(&difference, FALSE_CLAIM_CHANCE / (double)MAX(tests, 1));
    shift.stands_out = fabs(shift.change) > shift.noise + ROUNDING * fabs(shift.baseline);
    return shift;
}
