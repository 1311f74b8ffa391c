/* The ids by which a link finds its place in the page, as docs/reports.md describes them. They need
 * no escaping in a URL or in HTML, and belong to `pool`. */
#ifndef TD_GATE_ANCHORS_H
#define TD_GATE_ANCHORS_H

#include "gate/report/words.h"

const char *td_metric_anchor(GPtrArray *pool, const struct td_metric_result *metric);
const char *td_plot_anchor(GPtrArray *pool, const struct td_metric_result *metric);
const char *td_scenario_anchor(GPtrArray *pool, const char *scenario);
const char *td_run_anchor(GPtrArray *pool, int64_t run_id);
const char *td_heading_anchor(GPtrArray *pool, const char *phrase);

/* td_say_link() to one of them. */
const char *td_say_link_to(GPtrArray *pool, const char *anchor, const char *phrase);

#endif
