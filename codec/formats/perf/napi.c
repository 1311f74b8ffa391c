#include "codec/formats/perf/napi.h"

#define NAPI_ASYNC_COLUMNS(X)  \
    X(I64, ts)                 \
    X(TEXT, traceid)           \
    X(I32, cpu_id)             \
    X(I32, thread_id)          \
    X(I32, process_id)         \
    X(I32, caller_callchainid) \
    X(I32, callee_callchainid) \
    X(I64, perf_sample_id)     \
    X(I64, event_count)        \
    X(I32, event_type_id)
TD_TABLE(perf_napi_async, TD_BLOCKS, NAPI_ASYNC_COLUMNS);

enum verdict {
    NOT_CHECKED,
    INSIDE,
    OUTSIDE,
};

void td_perf_napi_add(struct td_trace *trace, td_perf_napi_samples *samples,
                      struct td_perf_napi_sample sample)
{
    if (sample.callchain_id != TD_NULL && td_napi_work_at(trace, sample.tid, sample.ts))
        TD_VEC_PUSH(trace->heap, samples) = sample;
}

static enum verdict check_chain(const struct td_perf_chains *chains, int64_t callchain_id)
{
    size_t depth = 0;
    const int32_t *frames = td_perf_chain_frames(chains, callchain_id, &depth);
    for (size_t i = 0; i < depth; i++)
        if (td_bytes_contains(td_perf_frame_by_id(&chains->frames, frames[i])->name,
                              "NativeAsyncWork::AsyncWorkCallback"))
            return INSIDE;
    return OUTSIDE;
}

void td_perf_napi_write(const td_perf_napi_samples *samples, const struct td_perf_chains *chains,
                        const struct td_perf_threads *threads)
{
    struct td_trace *trace = chains->trace;
    struct td_map verdicts = td_map_make(trace->heap, sizeof(enum verdict));
    TD_VEC_EACH(sample, samples) {
        enum verdict *verdict = td_map_put(&verdicts, (uint64_t)sample->callchain_id, 0);
        if (*verdict == NOT_CHECKED)
            *verdict = check_chain(chains, sample->callchain_id);
        if (*verdict == OUTSIDE || !td_perf_thread_has_row(threads, sample->pid, sample->tid))
            continue;
        const struct td_napi_work *work = td_napi_work_at(trace, sample->tid, sample->ts);
        TD_ADD_ROW(trace, perf_napi_async, .ts = sample->ts, .traceid = work->traceid,
                   .cpu_id = sample->cpu, .thread_id = sample->tid, .process_id = sample->pid,
                   .caller_callchainid = work->callchain_id,
                   .callee_callchainid = sample->callchain_id, .perf_sample_id = sample->id,
                   .event_count = sample->event_count, .event_type_id = sample->event_type_id);
    }
}
