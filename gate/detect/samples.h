/* Compares two small samples without assuming how their noise is distributed. No state. */
#ifndef TD_SAMPLES_H
#define TD_SAMPLES_H

#include "gate/stats/estimate.h"

enum {
    TD_LARGEST_SAMPLE = 40,
};

/* The standard deviation, from the median distance to the median, which outliers do not move. */
double td_spread_of(struct td_group sample);

/* How often noise alone orders two samples this unevenly, either way: Mann and Whitney's exact
 * test. A chance above about 1% is given as 1. */
double td_rank_chance(struct td_group a, struct td_group b);

/* Few values cannot be ordered unevenly enough, however far apart they are. So for samples that do
 * not overlap this is Student's two-sided test, and for others 1. */
double td_gap_chance(struct td_group a, struct td_group b);

#endif
