/* Sums a recording's samples by event, thread and stack; names the sums and hands them to the stack
 * model.
 *
 * Everything lives on the trace's heap. One thread. */
#ifndef TD_PERF_WEIGHTS_H
#define TD_PERF_WEIGHTS_H

#include "codec/formats/perf/chains.h"
#include "codec/formats/perf/periods.h"
#include "codec/formats/perf/threads.h"

struct td_perf_weights {
    const struct td_perf_header *header;
    const struct td_perf_chains *chains;
    struct td_perf_threads *threads;
    struct td_dict sums;
    TD_VEC(struct td_perf_last_sum) last_sums; /* by callchain_id */
    TD_VEC(struct td_perf_pending_weight) pending;
    TD_VEC(struct td_perf_periods) periods; /* by event */
};

struct td_perf_weights td_perf_weights_make(const struct td_perf_header *header,
                                            const struct td_perf_chains *chains,
                                            struct td_perf_threads *threads);

/* Counts one sample of `event`, which is one of the header's. `callchain_id` and `period` may be
 * TD_NULL. */
void td_perf_weights_add(struct td_perf_weights *weights, const struct td_perf_event *event,
                         int32_t pid, int32_t tid, int64_t callchain_id, int64_t period);

/* Counts `ns` that a thread spent waiting, as the event "off-cpu". */
void td_perf_weights_add_wait(struct td_perf_weights *weights, int32_t life, int64_t callchain_id,
                              int64_t ns);

/* Once, after the last record. */
bool td_perf_weights_write(struct td_perf_weights *weights, struct td_error *err);

#endif
