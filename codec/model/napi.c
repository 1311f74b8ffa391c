#include "codec/model/napi.h"

#include "base/map.h"
#include "codec/core/bisect.h"

#define TAG_PREFIX "napi:"
#define SLICE_PREFIX "H:Native async work execute callback"

struct execution {
    int64_t ts, end_ts;
    const struct td_napi_work *work;
};

typedef TD_VEC(struct execution) executions;

struct td_napi {
    struct td_dict works;  /* trace id -> struct td_napi_work */
    struct td_map threads; /* tid -> executions, in order of their ends */
};

static struct td_napi_work *work_of(struct td_trace *trace, struct td_bytes traceid)
{
    if (!trace->napi) {
        trace->napi = TD_ARENA_NEW(&trace->arena, struct td_napi);
        trace->napi->works = td_dict_make(trace->heap, sizeof(struct td_napi_work));
        trace->napi->threads = td_map_make(trace->heap, sizeof(executions));
    }
    struct td_napi_work *work = td_dict_put(&trace->napi->works, traceid, NULL);
    work->traceid = td_dict_key(work);
    return work;
}

/* "napi:0x1f:readFile" */
void td_napi_note_allocation(struct td_trace *trace, struct td_bytes tag, int64_t callchain_id)
{
    if (!td_bytes_starts(tag, TAG_PREFIX))
        return;
    struct td_bytes traceid = td_bytes_skip(tag, strlen(TAG_PREFIX)), name;
    td_bytes_split_last(traceid, ':', &traceid, &name);
    struct td_napi_work *work = work_of(trace, traceid);
    if (!work->is_queued)
        work->callchain_id = callchain_id;
    work->is_queued = true;
}

/* "H:Native async work execute callback, name:readFile, traceid:0x1f" */
void td_napi_note_slice(struct td_trace *trace, const struct td_thread *thread,
                        struct td_bytes name, int64_t ts, int64_t end_ts)
{
    struct td_bytes other, traceid;
    if (!td_bytes_starts(name, SLICE_PREFIX) || !thread || end_ts == TD_NULL ||
        !td_bytes_split(name, "traceid:", &other, &traceid))
        return;
    td_bytes_split(traceid, "|", &traceid, &other);
    if (td_bytes_is(traceid, "0x0")) /* no chain was being traced */
        return;
    struct execution execution = {ts, end_ts, work_of(trace, traceid)};
    executions *ran = td_map_put(&trace->napi->threads, (uint32_t)thread->tid, 0);
    TD_VEC_PUSH(trace->heap, ran) = execution;
}

const struct td_napi_work *td_napi_work_at(const struct td_trace *trace, int32_t tid, int64_t ts)
{
    const executions *ran =
        trace->napi ? td_map_find(&trace->napi->threads, (uint32_t)tid, 0) : NULL;
    if (!ran)
        return NULL;
    size_t ended = TD_BISECT(i, ran->count, ran->items[i].end_ts < ts);
    const struct execution *found = ran->items + ended;
    return ended < ran->count && found->ts <= ts && found->work->is_queued ? found->work : NULL;
}
