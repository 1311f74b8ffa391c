#include "gate/stats/peaks.h"

#include <glib.h>
#include <math.h>

#define LEAST_SHARE 0.2 /* of the smaller peak; less than that is outliers */

/* The cut of sorted values that explains most of their variance. Returns how many are below it. */
static size_t best_cut(const double *sorted, size_t count)
{
    double mean = td_mean_of((struct td_group){sorted, count}), below = 0, best = 0;
    size_t cut = 0;
    for (size_t i = 1; i < count; i++) {
        below += sorted[i - 1] - mean;
        double explained = below * below / (double)i / (double)(count - i);
        if (explained > best) {
            best = explained;
            cut = i;
        }
    }
    return cut;
}

/* Cutting normal noise gives means about 2.7 deviations apart, and few values often far more. */
static bool is_wide(const double *sorted, size_t cut, size_t count)
{
    const double *upper = sorted + cut;
    double gap = td_mean_of((struct td_group){upper, count - cut}) -
                 td_mean_of((struct td_group){sorted, cut});
    double squares = td_squares_of((struct td_group){sorted, cut}) +
                     td_squares_of((struct td_group){upper, count - cut});
    return gap > (5 + 400 / pow((double)count, 1.7)) * sqrt(squares / (double)(count - 2));
}

static bool have_two_peaks(const struct td_group *groups, size_t group_count, double resolution)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(double));
    for (size_t i = 0; i < group_count; i++)
        g_array_append_vals(all, groups[i].values, (guint)groups[i].count);
    double *sorted = (double *)all->data;
    td_sort_values(sorted, all->len);
    size_t cut = best_cut(sorted, all->len);
    if ((double)MIN(cut, all->len - cut) < fmax(2, LEAST_SHARE * all->len) ||
        sorted[cut] - sorted[cut - 1] < 2 * resolution || !is_wide(sorted, cut, all->len))
        return false;

    size_t strays = 0; /* runs outside the peak of their build's majority */
    for (const struct td_group *group = groups; group < groups + group_count; group++) {
        size_t below = 0;
        for (size_t i = 0; i < group->count; i++)
            below += group->values[i] < sorted[cut];
        strays += MIN(below, group->count - below);
    }
    return strays >= 2;
}

bool td_is_two_peaked(const struct td_sample *sample)
{
    const struct td_group *groups = sample->groups;
    double resolution = sample->resolution;
    return have_two_peaks(groups, sample->group_count, resolution) ||
           have_two_peaks(groups, TD_COMPARED_GROUPS, resolution) ||
           have_two_peaks(groups, 1, resolution) || have_two_peaks(groups + 1, 1, resolution);
}
