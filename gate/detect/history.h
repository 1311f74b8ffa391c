/* A metric's runs, arranged by model, build and device. No state. */
#ifndef TD_HISTORY_H
#define TD_HISTORY_H

#include "gate/policy/policy.h"

/* Neighbouring points of a sorted series. */
struct td_stretch {
    const struct td_point *points;
    size_t count;
};

enum td_shared {
    TD_SAME_MODEL,
    TD_SAME_BUILD,
    TD_SAME_DEVICE,
};

/* Sorts its points by model, order of builds and device, and returns them all. */
struct td_stretch td_history_sort(struct td_series *series);

/* Moves the points that share the first one's label from `rest` to `taken`. False at the end. */
bool td_history_take(struct td_stretch *rest, enum td_shared shared, struct td_stretch *taken);

double td_history_median(struct td_stretch stretch);

/* Whether a trace's metric is searched for changes: it is gated, or the policy names it. */
bool td_rule_is_watched(const struct td_rule *rule);

/* False for a run that is there only because its build is pinned; track.h lists the roles. */
bool td_run_is_of_track(const struct td_run *run);

#endif
