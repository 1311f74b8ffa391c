/* A worker's figures in Prometheus' text format. docs/monitoring.md lists the metrics.
 *
 * Every label value is a constant of this program or a partition's number. */
#ifndef TD_MONITOR_METRICS_H
#define TD_MONITOR_METRICS_H

#include "worker/monitor/stats.h"

/* `backlog` is td_backlog_measure's result, NULL if unknown. */
void td_worker_expose(const struct td_figures *figures, const GArray *backlog,
                      struct td_exposition *page);

#endif
