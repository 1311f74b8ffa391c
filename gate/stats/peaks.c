#include "gate/stats/peaks.h"

#include <glib.h>
#include <math.h>

#define LEAST_SHARE 0.2 /* of the smaller peak; less than that is outliers */

enum {
    LEAST_PEAK_RUNS = 2,
    LEAST_STEPS_APART = 2, /* neighbouring counts, such as 3 and 4, are one peak that was rounded */
    LEAST_STRAYS = 2,      /* a single one is an outlier */
};

/* The cut of sorted values that explains most of their variance. Returns how many are below it. */
static size_t best_cut(const double *sorted, size_t count)
{
    double mean = td_mean_of((struct td_group){sorted, count});
    double below = 0; /* the sum of the distances from the mean, up to the cut */
    double best = 0;
    size_t cut = 0;
    for (size_t i = 1; i < count; i++) {
        below += sorted[i - 1] - mean;
        /* The sum of squares between the two parts, divided by the count. */
        double explained = below * below / (double)i / (double)(count - i);
        if (explained > best) {
            best = explained;
            cut = i;
        }
    }
    return cut;
}

/* How many deviations apart the means of two peaks must be. Cutting plain normal noise in two gives
 * about 2.7 with many values, and often far more with few.
 *
 * The curve is empirical, not derived: it asks 43 of 4 values, 13 of 10 and 5.5 of 50. Simulated
 * normal noise passes it about once in 700 samples of 4 values, and less than once in 1,000 from 5
 * values on. tests/unit/test_estimate.c holds it to that. */
static double least_gap_in_deviations(size_t count)
{
    const double with_many_values = 5, small_sample_margin = 400, margin_decay = 1.7;
    return with_many_values + small_sample_margin / pow((double)count, margin_decay);
}

static bool are_far_apart(struct td_group lower, struct td_group upper)
{
    size_t count = lower.count + upper.count;
    double gap = td_mean_of(upper) - td_mean_of(lower);
    double df = (double)(count - 2); /* less one for each mean */
    double deviation = sqrt((td_squares_of(lower) + td_squares_of(upper)) / df);
    return gap > least_gap_in_deviations(count) * deviation;
}

/* The runs that are outside the peak of their build's majority. */
static size_t count_strays(const struct td_group *builds, size_t count, double upper_peak_start)
{
    size_t strays = 0;
    for (const struct td_group *build = builds; build < builds + count; build++) {
        size_t below = 0;
        for (size_t i = 0; i < build->count; i++)
            below += build->values[i] < upper_peak_start;
        strays += MIN(below, build->count - below);
    }
    return strays;
}

static bool have_two_peaks(const struct td_group *groups, size_t group_count, double resolution)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(double));
    for (size_t i = 0; i < group_count; i++)
        g_array_append_vals(all, groups[i].values, (guint)groups[i].count);
    double *sorted = (double *)all->data;
    td_sort_values(sorted, all->len);
    size_t cut = best_cut(sorted, all->len);
    struct td_group lower = {sorted, cut}, upper = {sorted + cut, all->len - cut};

    size_t smaller_peak = MIN(lower.count, upper.count);
    if (smaller_peak < LEAST_PEAK_RUNS || (double)smaller_peak < LEAST_SHARE * all->len)
        return false;
    if (sorted[cut] - sorted[cut - 1] < LEAST_STEPS_APART * resolution)
        return false;
    return are_far_apart(lower, upper) &&
           count_strays(groups, group_count, sorted[cut]) >= LEAST_STRAYS;
}

/* A change between builds can hide the peaks of all builds together, so fewer are tried too. */
bool td_is_two_peaked(const struct td_sample *sample)
{
    const struct td_group *baseline = &sample->groups[0], *candidate = &sample->groups[1];
    double resolution = sample->resolution;
    return have_two_peaks(sample->groups, sample->group_count, resolution) ||
           have_two_peaks(sample->groups, TD_COMPARED_GROUPS, resolution) ||
           have_two_peaks(baseline, 1, resolution) || have_two_peaks(candidate, 1, resolution);
}
