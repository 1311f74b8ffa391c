/* Table perf_napi_async: the samples taken inside asynchronous N-API work. One thread. */
#ifndef TD_PERF_NAPI_H
#define TD_PERF_NAPI_H

#include "codec/formats/perf/threads.h"
#include "codec/model/napi.h"

struct td_perf_napi_sample {
    int64_t id, ts, cpu, event_type_id, event_count, callchain_id;
    int32_t pid, tid;
};

/* Samples wait here, since their frames get names only at the end. Zeroed, it is empty. */
typedef TD_VEC(struct td_perf_napi_sample) td_perf_napi_samples;

/* Keeps the sample if its thread was running such work. */
void td_perf_napi_add(struct td_trace *trace, td_perf_napi_samples *samples,
                      struct td_perf_napi_sample sample);

/* After the last sample. The rows are written once the stacks have their names. */
void td_perf_napi_finish(struct td_trace *trace, const td_perf_napi_samples *samples,
                         const struct td_perf_threads *threads);

#endif
