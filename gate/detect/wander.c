#include "gate/detect/wander.h"

#include <math.h>

#define CLEAR_ERRORS 1.5 /* independent noise shows more in about 5% of series */

double td_wander_of(struct td_group residuals)
{
    double count = (double)residuals.count, seen = td_autocorrelation_of(residuals);
    if (isnan(seen) || seen < CLEAR_ERRORS / sqrt(count))
        return 0;
    return seen;
}

/* The variance of a weighted sum is that of w[i] w[j] r^|i - j| over all i and j. */
double td_wander_error(double autocorrelation, size_t left, size_t right)
{
    double variance = 0, earlier = 0;
    for (size_t i = 0; i < left + right; i++) {
        double weight = i < left ? -1 / (double)left : 1 / (double)right;
        variance += weight * (weight + 2 * earlier);
        earlier = autocorrelation * (earlier + weight);
    }
    return sqrt(variance);
}
