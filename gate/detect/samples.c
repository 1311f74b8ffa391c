#include "gate/detect/samples.h"

#include "gate/stats/student.h"

#include <glib.h>
#include <math.h>

#define NORMAL_MAD_TO_DEVIATION 1.482602218505602 /* 1 / the upper quartile of N(0, 1) */

#define PLAIN_NOISE_Z 2.4 /* nearer to an even order, the exact test is not worth its time */

double td_spread_of(struct td_group sample)
{
    return NORMAL_MAD_TO_DEVIATION * td_median_deviation_of(sample);
}

/* The pairs that are in the rarer order. A tie is half a pair. */
static size_t crossings(struct td_group a, struct td_group b)
{
    size_t halves = 0;
    for (size_t i = 0; i < a.count; i++)
        for (size_t j = 0; j < b.count; j++)
            halves += (size_t)(a.values[i] > b.values[j]) + (a.values[i] >= b.values[j]);
    return (MIN(halves, 2 * a.count * b.count - halves) + 1) / 2;
}

/* The share of the orders of m and n values that have at most this many crossings. Their numbers
 * are the coefficients of the product of (1 - q^(n+i)) / (1 - q^i), for i from 1 to m. */
static double share_of_orders(size_t m, size_t n, size_t most)
{
    double orders[TD_LARGEST_SAMPLE * TD_LARGEST_SAMPLE / 2 + 1] = {1};
    double all = 1, these = 0;
    for (size_t i = 1; i <= m; i++) {
        for (size_t k = most; k >= n + i; k--)
            orders[k] -= orders[k - n - i];
        for (size_t k = i; k <= most; k++)
            orders[k] += orders[k - i];
        all *= (double)(n + i) / (double)i;
    }
    for (size_t k = 0; k <= most; k++)
        these += orders[k];
    return these / all;
}

double td_rank_chance(struct td_group a, struct td_group b)
{
    g_assert(a.count <= TD_LARGEST_SAMPLE && b.count <= TD_LARGEST_SAMPLE);
    size_t crossed = crossings(a, b);
    double pairs = (double)(a.count * b.count);
    /* That of Mann and Whitney's U, if both samples have one distribution. */
    double deviation = sqrt(pairs * (double)(a.count + b.count + 1) / 12);
    if (pairs / 2 - (double)crossed < PLAIN_NOISE_Z * deviation)
        return 1;
    return 2 * share_of_orders(MIN(a.count, b.count), MAX(a.count, b.count), crossed);
}

double td_gap_chance(struct td_group a, struct td_group b)
{
    if (a.count + b.count < 3 || crossings(a, b))
        return 1;
    double df = (double)(a.count + b.count - 2);
    double squares = td_squares_of(a) + td_squares_of(b);
    double error = sqrt(squares / df * (1 / (double)a.count + 1 / (double)b.count));
    double gap = fabs(td_mean_of(a) - td_mean_of(b));
    return error > 0 ? 2 * td_student_tail(gap / error, df) : 0;
}
