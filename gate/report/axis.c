#include "gate/report/axis.h"

#include <glib.h>
#include <math.h>

/* A value is far if it is this many usual distances beyond both medians. For normal noise that is
 * about seven standard deviations. */
#define FAR_DISTANCES 6.0
#define LEAST_GAIN 2.0 /* cutting the axis must widen the rest by this much */

/* The upper quartile of the values' distances from the median of their side. */
static double usual_distance(const struct td_group *sides, const double *medians)
{
    g_autofree double *distances = g_new(double, sides[0].count + sides[1].count);
    size_t count = 0;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        for (size_t i = 0; i < sides[side].count; i++)
            distances[count++] = fabs(sides[side].values[i] - medians[side]);
    td_sort_values(distances, count);
    return distances[(count - 1) * 3 / 4];
}

static struct td_axis range_within(const struct td_group *sides, double least, double most)
{
    struct td_axis axis = {INFINITY, -INFINITY};
    for (int side = 0; side < TD_COMPARED_GROUPS; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            double value = sides[side].values[i];
            if (value >= least && value <= most)
                axis = (struct td_axis){fmin(axis.low, value), fmax(axis.high, value)};
        }
    }
    return axis;
}

struct td_axis td_axis_of(const struct td_group sides[TD_COMPARED_GROUPS])
{
    const double medians[] = {td_median_of(sides[0]), td_median_of(sides[1])};
    double low = fmin(medians[0], medians[1]), high = fmax(medians[0], medians[1]);
    double reach = fmax(FAR_DISTANCES * usual_distance(sides, medians), (high - low) / 2);
    struct td_axis whole = range_within(sides, -INFINITY, INFINITY);
    struct td_axis near = range_within(sides, low - reach, high + reach);
    near = (struct td_axis){fmin(near.low, low), fmax(near.high, high)};
    double width = near.high - near.low;
    return width > 0 && whole.high - whole.low > LEAST_GAIN * width ? near : whole;
}
