/* The tables of a report, each under its heading. An empty one is not added. No state. */
#ifndef TD_GATE_TABLES_H
#define TD_GATE_TABLES_H

#include "gate/report/groups.h"
#include "gate/report/outline.h"

enum {
    TD_EXAMPLE_ROWS = 10,
    TD_LONG_ROWS = 5000, /* of a table that is meant to name every metric */
};

/* The first `most` of the metrics, and a count of the others. The heading may be NULL. */
void td_outline_add_metrics(struct td_outline *outline, const char *heading,
                            const GPtrArray *metrics, guint most);

/* A row for each kind of metric, such as all that begin with slice_max/, in any scenario. */
void td_outline_add_metric_kinds(struct td_outline *outline, const char *heading,
                                 const GPtrArray *metrics);

void td_outline_add_left_out(struct td_outline *outline, const GPtrArray *runs);
void td_outline_add_baselines(struct td_outline *outline, const GPtrArray *choices);

/* For the page, and folded: each scenario with all its metrics; the runs that the plots refer to.
 */
void td_outline_add_scenarios(struct td_outline *outline, const struct td_gate_result *result,
                              const GPtrArray *plotted);
void td_outline_add_runs(struct td_outline *outline, const struct td_gate_result *result);

#endif
