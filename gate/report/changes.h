/* What `detect` says of change points, in its text and in notifications. No state. */
#ifndef TD_GATE_REPORT_CHANGES_H
#define TD_GATE_REPORT_CHANGES_H

#include "gate/report/words.h"
#include "store/detection.h"

/* "+50.0%" */
const char *td_say_change_size(GPtrArray *pool, const struct td_change_point *change);

/* "100 ms to 150 ms" */
const char *td_say_levels(GPtrArray *pool, const struct td_change_point *change);

/* "step +50.0% at build 44, after 43: 100 ms to 150 ms" */
const char *td_say_change_point(GPtrArray *pool, const struct td_change_point *change);

/* Sorts struct td_change_point by group, and within each the worst first. */
void td_sort_changes(GArray *changes);

#endif
