#include "gate/stats/estimate.h"

#include "gate/stats/builds.h"
#include "gate/stats/peaks.h"

#include <glib.h>
#include <math.h>

#define CLIP_SCALES 2.0     /* Huber's k: it costs 2% of efficiency on normal noise */
#define MAX_HISTORY_DF 30.0 /* noise changes, so a long history is worth no more than this */

#define LEAST_UNCLIPPED_SHARE 0.3    /* a divisor, which few runs can make 0 */
#define ROUNDING_VARIANCE_DIVISOR 12 /* of step^2, for an error spread evenly over a step */

enum {
    HUBER_ROUNDS = 20,
};

/* The distances of runs from their build's level, over builds with more than one run. */
struct scatter {
    double squares; /* of the distances, after clipping */
    double df;
    double unclipped, count; /* the runs within the clip distance, and all runs */
};

void td_variance_pool(struct td_variance *pooled, struct td_variance more)
{
    pooled->df += more.df;
    if (more.df > 0)
        pooled->value += (more.value - pooled->value) * more.df / pooled->df;
}

static void append_distances_from_median(GArray *distances, struct td_group group)
{
    double median = td_median_of(group);
    for (size_t i = 0; i < group.count; i++) {
        double distance = fabs(group.values[i] - median);
        g_array_append_val(distances, distance);
    }
}

/* How far from its build's level a run counts in full. The mean distance keeps it above zero where
 * most values are equal. */
static double clip_distance(const struct td_sample *sample)
{
    g_autoptr(GArray) distances = g_array_new(false, false, sizeof(double));
    for (size_t i = 0; i < sample->group_count; i++)
        if (sample->groups[i].count > 1)
            append_distances_from_median(distances, sample->groups[i]);
    double *all = (double *)distances->data;
    if (!distances->len)
        return INFINITY;
    td_sort_values(all, distances->len);
    double upper_quartile = all[distances->len * 3 / 4];
    return CLIP_SCALES * fmax(upper_quartile, td_mean_of((struct td_group){all, distances->len}));
}

/* Huber's estimate: a mean that one stalled run cannot pull far. Adds the group to `scatter`. */
static double level_of(struct td_group group, double clip, struct scatter *scatter)
{
    double level = td_median_of(group);
    for (int round = 0; round < HUBER_ROUNDS; round++) {
        double pull = 0;
        for (size_t i = 0; i < group.count; i++)
            pull += CLAMP(group.values[i] - level, -clip, clip);
        level += pull / (double)group.count;
    }
    if (group.count == 1)
        return level;
    for (size_t i = 0; i < group.count; i++) {
        double distance = fabs(group.values[i] - level);
        scatter->squares += pow(fmin(distance, clip), 2);
        scatter->unclipped += distance <= clip;
        scatter->count++;
    }
    scatter->df += (double)group.count - 1;
    return level;
}

/* The variance of a run that would give a plain mean the error of Huber's. */
static struct td_variance variance_of(struct scatter scatter)
{
    if (scatter.df < 1)
        return (struct td_variance){0};
    double share = fmax(scatter.unclipped / scatter.count, LEAST_UNCLIPPED_SHARE);
    return (struct td_variance){scatter.squares / scatter.df / (share * share), scatter.df};
}

static void add_history(struct td_estimate *estimate, const struct td_group *builds, size_t count,
                        double clip)
{
    g_autofree double *levels = g_new(double, count + 1);
    struct scatter scatter = {0};
    double inverse_runs = 1 / (double)estimate->baseline_runs;
    for (size_t i = 0; i < count; i++) {
        levels[i] = level_of(builds[i], clip, &scatter);
        inverse_runs += 1 / (double)builds[i].count;
    }
    levels[count] = estimate->baseline;
    struct td_variance prior = variance_of(scatter);
    /* Close to its own df if that is small, and never quite MAX_HISTORY_DF. */
    prior.df = prior.df * MAX_HISTORY_DF / (prior.df + MAX_HISTORY_DF);
    td_variance_pool(&estimate->run, prior);

    /* The level of a build of n runs has 1/n of the variance of a run. */
    double explained = estimate->run.value * inverse_runs / (double)(count + 1);
    estimate->build = td_drift_of_builds((struct td_group){levels, count + 1}, explained);
    estimate->history_builds = count;
}

struct td_estimate td_estimate(const struct td_sample *sample)
{
    const struct td_group *groups = sample->groups;
    struct td_estimate estimate = {.baseline_runs = groups[0].count,
                                   .candidate_runs = groups[1].count,
                                   .two_peaked = td_is_two_peaked(sample)};
    /* Clipping would jump between two peaks with the majority. */
    double clip = estimate.two_peaked ? INFINITY : clip_distance(sample);
    struct scatter scatter = {0};
    estimate.baseline = level_of(groups[0], clip, &scatter);
    estimate.candidate = level_of(groups[1], clip, &scatter);
    estimate.run = variance_of(scatter);
    add_history(&estimate, groups + TD_COMPARED_GROUPS, sample->group_count - TD_COMPARED_GROUPS,
                clip);

    /* A few equal counts do not prove that the next would be equal too. */
    if (estimate.run.df > 0)
        estimate.run.value =
            fmax(estimate.run.value, pow(sample->resolution, 2) / ROUNDING_VARIANCE_DIVISOR);
    return estimate;
}
