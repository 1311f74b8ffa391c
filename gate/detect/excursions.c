#include "gate/detect/excursions.h"

#include <glib.h>
#include <math.h>

#define CLEAR_DEVIATIONS 4 /* between the nearest points of the two levels */
#define LEAP_DEVIATIONS 6  /* likewise, with no revert to bear it out */
#define FLANK_DEVIATIONS 3 /* of the flanks alone, which may be noisier than the rest, or slope */
#define MEDIAN_MOVE_DEVIATIONS 0.954 /* the median of |a - b|, for a and b from N(0, 1) */
#define FALSE_ALARM_RATE 0.02
#define MOST_OUTLIERS 0.05 /* of the points; more are a second peak */

enum {
    SHORTEST_EXCURSION = 3, /* anything shorter is a burst of outliers */
    LONGEST_EXCURSION = 12,
    FLANK = 3,           /* the points on each side that it must be clear of */
    NOISE_REACH = 40,    /* the points on each side that say how large the noise is */
    OUTLIER_REACH = 100, /* and how often outliers come */
    ENOUGH_POINTS = 16,  /* to know the noise; with fewer, a sharp step must be larger */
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

/* How far the flanks of a place are clear of each other. Not positive if they overlap. */
static double gap_at(struct td_group series, size_t at)
{
    struct range before = range_of(part(series, at - MIN(at, FLANK), at));
    struct range after = range_of(part(series, at, at + FLANK));
    return fmax(after.low - before.high, before.low - after.high);
}

bool td_is_leap(struct td_group series, size_t at)
{
    double deviation = deviation_of(around(series, at, NOISE_REACH));
    return deviation > 0 && gap_at(series, at) > LEAP_DEVIATIONS * deviation;
}

/* 0 too near an end to tell. */
static double lasting_gap_at(struct td_group series, size_t at)
{
    return at >= FLANK && at + FLANK <= series.count ? gap_at(series, at) : 0;
}

/* Whether the series also moves between the two levels of `at` without staying, as noise with two
 * peaks does. Outliers of other sizes and steps to other levels say nothing of that. */
static bool flickers(struct td_group series, size_t at)
{
    double low = fmin(series.values[at - 1], series.values[at]);
    double high = fmax(series.values[at - 1], series.values[at]), reach = (high - low) / 2;
    for (size_t i = at - MIN(at - 1, NOISE_REACH); i < MIN(at + NOISE_REACH, series.count); i++) {
        bool joins_them = fabs(fmin(series.values[i - 1], series.values[i]) - low) < reach &&
                          fabs(fmax(series.values[i - 1], series.values[i]) - high) < reach;
        if (i != at && joins_them && lasting_gap_at(series, i) <= reach)
            return true;
    }
    return false;
}

/* Coarse values often tie, which hides their noise. It is at least the smallest move that does not
 * last, unless that is an outlier beside this `gap`. For whole numbers it is at least a half. */
static double coarseness_of(struct td_group near, double gap)
{
    double smallest = INFINITY;
    bool is_whole = true;
    for (size_t i = 1; i < near.count; i++) {
        double move = fabs(near.values[i] - near.values[i - 1]);
        is_whole = is_whole && move == round(move);
        if (move > 0 && move < 1.5 * gap && lasting_gap_at(near, i) <= 0)
            smallest = fmin(smallest, move);
    }
    return fmax(is_whole ? 0.5 : 0, isinf(smallest) ? 0 : smallest);
}

double td_sharp_step_at(struct td_group series, size_t at)
{
    double gap = lasting_gap_at(series, at);
    if (gap <= 0)
        return 0;
    struct td_group near = around(series, at, NOISE_REACH);
    /* Few moves can all be small by chance. */
    double deviations = LEAP_DEVIATIONS * fmax(1, ENOUGH_POINTS / (double)near.count);
    bool is_sharp = gap > deviations * deviation_of(near) &&
                    gap > deviations * coarseness_of(near, gap) &&
                    gap > FLANK_DEVIATIONS * deviation_of(around(series, at, FLANK));
    return is_sharp && !flickers(series, at) ? gap : 0;
}

size_t td_excursion_at(struct td_group series, size_t at)
{
    if (at < FLANK)
        return 0;
    for (size_t length = SHORTEST_EXCURSION;
         length <= LONGEST_EXCURSION && at + length < series.count; length++) {
        double size = clearance(series, at, length);
        if (size > 0 && size > CLEAR_DEVIATIONS * deviation_of(around(series, at, NOISE_REACH)) &&
            !could_be_outliers(series, at, length, size))
            return length;
    }
    return 0;
}
