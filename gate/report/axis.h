/* The range of values that a plot shows. No state. */
#ifndef TD_GATE_AXIS_H
#define TD_GATE_AXIS_H

#include "gate/stats/estimate.h"

struct td_axis {
    double low, high;
};

/* That of all values, less a few far ones that would squeeze the rest into a corner. Each side
 * must have a value, and its median is always within the range. */
struct td_axis td_axis_of(const struct td_group sides[TD_COMPARED_GROUPS]);

#endif
