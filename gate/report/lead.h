/* The first lines of a report. No state. */
#ifndef TD_GATE_LEAD_H
#define TD_GATE_LEAD_H

#include "gate/report/groups.h"
#include "gate/report/outline.h"

/* The titles, and what a reader must not miss: causes, failures, warnings. */
void td_outline_add_lead(struct td_outline *outline, const struct td_gate_result *result,
                         const struct td_groups *groups);

/* Appends to `lines` how large a worsening could hide in the metrics that passed. */
void td_say_sensitivity(GPtrArray *pool, const GPtrArray *passed, bool is_green, GPtrArray *lines);

#endif
