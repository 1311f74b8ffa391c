/* Asynchronous N-API work. One id joins three recordings: nativehook has the stack that queued the
 * work, a marker has the time when it ran, and the profile has its samples
 * (codec/formats/perf/napi.c). The decoding thread only. */
#ifndef TD_NAPI_ASYNC_H
#define TD_NAPI_ASYNC_H

#include "codec/core/tasks.h"

struct td_napi_work {
    struct td_bytes traceid;
    bool is_queued;       /* nativehook saw it */
    int64_t callchain_id; /* of the call that queued it, among nativehook's stacks */
};

/* Both ignore what is not about such work. Allocations come in time order, slices as they end. */
void td_napi_note_allocation(struct td_trace *trace, struct td_bytes tag, int64_t callchain_id);
void td_napi_note_slice(struct td_trace *trace, const struct td_thread *thread,
                        struct td_bytes name, int64_t ts, int64_t end_ts);

/* The queued work that a thread was running at `ts`, or NULL. */
const struct td_napi_work *td_napi_work_at(const struct td_trace *trace, int32_t tid, int64_t ts);

#endif
