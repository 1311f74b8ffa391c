/* A report's links to the server's pages. A result without a `links_root` has none: an address is
 * then NULL, and a phrase is as it would be unlinked. All belong to `pool`. */
#ifndef TD_GATE_LINKS_H
#define TD_GATE_LINKS_H

#include "gate/report/outline.h"
#include "gate/result/runs.h"
#include "store/detection.h"

/* NULL too if the verdict was not stored. */
const char *td_verdict_address(GPtrArray *pool, const struct td_gate_result *result);

/* The same with an anchor among a scenario's rows. */
const char *td_row_address(GPtrArray *pool, const struct td_gate_result *result,
                           const char *scenario, const char *anchor);

/* NULL too for a row that stands for no metric that was measured. */
const char *td_history_address(GPtrArray *pool, const struct td_gate_result *result,
                               const struct td_metric_result *metric);

/* " · history", or nothing. */
const char *td_say_history_link(GPtrArray *pool, const struct td_gate_result *result,
                                const struct td_metric_result *metric);

/* "1, 2 (gone)", of an array of int64_t, which is NULL where a run's traces are not known. */
const char *td_say_traces(GPtrArray *pool, const struct td_gate_result *result, const GArray *ids);

/* The same as "trace 1, trace 2", after `prefix`; empty without links. `run` may be NULL. */
const char *td_say_run_traces(GPtrArray *pool, const struct td_gate_result *result,
                              const char *prefix, const struct td_listed_run *run);

/* The history in which it was found, as base/links.h would give it: the caller frees it. */
char *td_link_to_change(const char *root, const struct td_change_point *change);

/* For the page of a failure: the way from the cause to a trace, step by step. */
void td_outline_add_next_steps(struct td_outline *outline, const GPtrArray *failed);

#endif
