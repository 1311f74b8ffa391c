#include "gate/detect/excursions.h"

#include <glib.h>
#include <math.h>

#define CLEAR_DEVIATIONS 4           /* between the nearest points of the two levels */
#define LEAP_DEVIATIONS 6            /* likewise, with no revert to bear it out */
#define MEDIAN_MOVE_DEVIATIONS 0.954 /* the median of |a - b|, for a and b from N(0, 1) */
#define FALSE_ALARM_RATE 0.02
#define MOST_OUTLIERS 0.05 /* of the points; more are a second peak */

enum {
    FLANK = 3,           /* the points on each side that it must be clear of */
    NOISE_REACH = 40,    /* the points on each side that say how large the noise is */
    OUTLIER_REACH = 100, /* and how often outliers come */
};

struct range {
    double low, high;
};

static struct td_group part(struct td_group series, size_t from, size_t to)
{
    return (struct td_group){series.values + from, MIN(to, series.count) - from};
}

static struct td_group around(struct td_group series, size_t at, size_t reach)
{
    return part(series, at - MIN(at, reach), at + reach);
}

static struct range range_of(struct td_group group)
{
    struct range range = {INFINITY, -INFINITY};
    for (size_t i = 0; i < group.count; i++)
        range = (struct range){fmin(range.low, group.values[i]), fmax(range.high, group.values[i])};
    return range;
}

/* How far all of its points are above all of both flanks, or below. Not positive if neither. */
static double clearance(struct td_group series, size_t at, size_t length)
{
    struct range before = range_of(part(series, at - FLANK, at));
    struct range inside = range_of(part(series, at, at + length));
    struct range after = range_of(part(series, at + length, at + length + FLANK));
    return fmax(inside.low - fmax(before.high, after.high),
                fmin(before.low, after.low) - inside.high);
}

/* From the moves between neighbours, of which a step changes only one. */
static double deviation_of(struct td_group near)
{
    double moves[2 * NOISE_REACH];
    for (size_t i = 1; i < near.count; i++)
        moves[i - 1] = fabs(near.values[i] - near.values[i - 1]);
    return td_median_of((struct td_group){moves, near.count - 1}) / MEDIAN_MOVE_DEVIATIONS;
}

/* Where outliers are common, some fall in a row. Each makes two jumps, as the excursion does. */
static bool could_be_outliers(struct td_group series, size_t at, size_t length, double size)
{
    struct td_group near = around(series, at, OUTLIER_REACH);
    size_t jumps = 0;
    for (size_t i = 1; i < near.count; i++)
        jumps += fabs(near.values[i] - near.values[i - 1]) > 0.75 * size;
    if (jumps < 4)
        return false;
    size_t others = jumps / 2 - 1;
    double rows = (double)(series.count - length - FLANK); /* how many chance would give */
    for (size_t i = 0; i < length; i++)
        rows *= (double)(others + length - i) / (double)(near.count - i);
    return rows > FALSE_ALARM_RATE || (double)others > MOST_OUTLIERS * (double)near.count;
}

bool td_is_leap(struct td_group series, size_t at)
{
    struct range before = range_of(part(series, at - MIN(at, FLANK), at));
    struct range after = range_of(part(series, at, at + FLANK));
    double deviation = deviation_of(around(series, at, NOISE_REACH));
    return deviation > 0 &&
           fmax(after.low - before.high, before.low - after.high) > LEAP_DEVIATIONS * deviation;
}

size_t td_excursion_at(struct td_group series, size_t at)
{
    if (at < FLANK)
        return 0;
    for (size_t length = TD_SHORTEST_EXCURSION;
         length <= TD_LONGEST_EXCURSION && at + length < series.count; length++) {
        double size = clearance(series, at, length);
        if (size > 0 && size > CLEAR_DEVIATIONS * deviation_of(around(series, at, NOISE_REACH)) &&
            !could_be_outliers(series, at, length, size))
            return length;
    }
    return 0;
}
