/* The branches that the CPU took last before a sample, and table perf_branch. One thread. */
#ifndef TD_PERF_BRANCHES_H
#define TD_PERF_BRANCHES_H

#include "codec/formats/perf/sample.h"

void td_perf_branches_write(struct td_trace *trace, const struct td_perf_sample *sample,
                            const struct td_perf_site *site);

#endif
