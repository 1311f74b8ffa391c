/* Means, medians and other summaries of finite values, which are left as they are. No state.
 *
 * Equal values have exactly that value as their mean and exactly 0 as their variance, so callers
 * can tell "no noise" from "little noise". A summary that is undefined is NaN. */
#ifndef TD_SUMMARY_H
#define TD_SUMMARY_H

#include <stddef.h>

/* Borrowed values, such as the runs of one build. */
struct td_group {
    const double *values;
    size_t count;
};

double td_mean_of(struct td_group group);

/* The sum of the squared distances from the mean. */
double td_squares_of(struct td_group group);

/* The sample variance, which divides by one less than the count. */
double td_variance_of(struct td_group group);

double td_median_of(struct td_group group);

/* The median absolute deviation from the median, unscaled. */
double td_median_deviation_of(struct td_group group);

/* Pearson's correlation of two groups of the same size. */
double td_correlation_of(struct td_group a, struct td_group b);

/* How much each value resembles the one before: the autocorrelation at lag 1. */
double td_autocorrelation_of(struct td_group group);

/* Sorts in place, the smallest first. */
void td_sort_values(double *values, size_t count);

#endif
