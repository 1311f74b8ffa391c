#include "gate/stats/summary.h"

#include "base/heap.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

double td_mean_of(struct td_group group)
{
    if (!group.count)
        return NAN;
    /* Distances from the first value sum to exactly 0 if all are equal; the values would round. */
    long double first = group.values[0], distances = 0;
    for (size_t i = 1; i < group.count; i++)
        distances += group.values[i] - first;
    return (double)(first + distances / group.count);
}

/* The sum of (a[i] - a_mean) * (b[i] - b_mean). */
static long double sum_of_products(const double *a, double a_mean, const double *b, double b_mean,
                                   size_t count)
{
    long double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (long double)(a[i] - a_mean) * (b[i] - b_mean);
    return sum;
}

static long double sum_of_squares(struct td_group group)
{
    double mean = td_mean_of(group);
    return sum_of_products(group.values, mean, group.values, mean, group.count);
}

double td_squares_of(struct td_group group)
{
    return (double)sum_of_squares(group);
}

double td_variance_of(struct td_group group)
{
    return group.count > 1 ? (double)(sum_of_squares(group) / (group.count - 1)) : NAN;
}

double td_correlation_of(struct td_group a, struct td_group b)
{
    g_assert(a.count == b.count);
    long double products =
        sum_of_products(a.values, td_mean_of(a), b.values, td_mean_of(b), a.count);
    return (double)(products / sqrtl(sum_of_squares(a) * sum_of_squares(b)));
}

double td_autocorrelation_of(struct td_group group)
{
    if (group.count < 2)
        return NAN;
    double mean = td_mean_of(group);
    long double products =
        sum_of_products(group.values, mean, group.values + 1, mean, group.count - 1);
    return (double)(products / sum_of_squares(group));
}

static int compare_values(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return TD_COMPARE(first, second);
}

void td_sort_values(double *values, size_t count)
{
    if (count) /* qsort must not be given NULL */
        qsort(values, count, sizeof *values, compare_values);
}

double td_median_of(struct td_group group)
{
    if (!group.count)
        return NAN;
    g_autofree double *sorted = g_memdup2(group.values, group.count * sizeof *sorted);
    td_sort_values(sorted, group.count);
    size_t middle = group.count / 2;
    return group.count % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
}

double td_median_deviation_of(struct td_group group)
{
    double median = td_median_of(group);
    g_autofree double *distances = g_new(double, group.count);
    for (size_t i = 0; i < group.count; i++)
        distances[i] = fabs(group.values[i] - median);
    return td_median_of((struct td_group){distances, group.count});
}
