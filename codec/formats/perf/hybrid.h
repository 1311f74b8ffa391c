/* A CPU with several types of core has a PMU for each, so perf records `cycles` as one event per
 * type. The scheduler decides how the work splits between them: only their sum says what it cost.
 *
 * Names live on the trace's arena. One thread. */
#ifndef TD_PERF_HYBRID_H
#define TD_PERF_HYBRID_H

#include "codec/formats/perf/header.h"

/* Gives events that count the same thing on different types of core one `combined_name`, which is
 * no event's own. They must have their other names. `pmu_names` is as in events.h. */
void td_perf_combine_events(struct td_trace *trace, struct td_perf_header *header,
                            const struct td_map *pmu_names);

#endif
