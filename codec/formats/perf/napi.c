#include "codec/formats/perf/napi.h"

#include "base/map.h"
#include "codec/model/stacks/stacks.h"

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

static enum verdict check_chain(const struct td_stacks *stacks, int64_t callchain_id)
{
    struct td_stack stack = td_stacks_at(stacks, TD_RECORDER_PERF, callchain_id);
    for (size_t i = 0; i < stack.depth; i++)
        if (td_bytes_contains(td_stacks_location(stacks, (size_t)stack.locations[i])->name,
                              "NativeAsyncWork::AsyncWorkCallback"))
            return INSIDE;
    return OUTSIDE;
}

static void write_rows(struct td_stacks *stacks, void *context)
{
    const td_perf_napi_samples *samples = context;
    struct td_trace *trace = stacks->trace;
    struct td_map verdicts = td_map_make(trace->heap, sizeof(enum verdict));
    TD_VEC_EACH(sample, samples) {
        enum verdict *verdict = td_map_put(&verdicts, (uint64_t)sample->callchain_id, 0);
        if (*verdict == NOT_CHECKED)
            *verdict = check_chain(stacks, sample->callchain_id);
        if (*verdict == OUTSIDE)
            continue;
        const struct td_napi_work *work = td_napi_work_at(trace, sample->tid, sample->ts);
        TD_ADD_ROW(trace, perf_napi_async, .ts = sample->ts, .traceid = work->traceid,
                   .cpu_id = sample->cpu, .thread_id = sample->tid, .process_id = sample->pid,
                   .caller_callchainid = work->callchain_id,
                   .callee_callchainid = sample->callchain_id, .perf_sample_id = sample->id,
                   .event_count = sample->event_count, .event_type_id = sample->event_type_id);
    }
}

void td_perf_napi_finish(struct td_trace *trace, const td_perf_napi_samples *samples,
                         const struct td_perf_threads *threads)
{
    td_perf_napi_samples *kept = TD_ARENA_NEW(&trace->arena, td_perf_napi_samples);
    TD_VEC_EACH(sample, samples)
        if (td_perf_thread_has_row(threads, sample->pid, sample->tid))
            TD_VEC_PUSH(trace->heap, kept) = *sample;
    td_stacks_of(trace)->when_named = write_rows;
    td_stacks_of(trace)->when_named_context = kept;
}
