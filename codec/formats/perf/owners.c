#include "codec/formats/perf/owners.h"

#include "codec/core/owners.h"
#include "codec/metrics/names.h"

/* NULL if the id has had several owners, or none. */
static struct td_thread *only_owner(const struct td_tasks *tasks, int32_t tid)
{
    struct td_thread *latest = td_tasks_latest(tasks, tid);
    return latest && !td_tasks_neighbour(tasks, latest, -1) ? latest : NULL;
}

void td_perf_claim_thread(struct td_trace *trace, int32_t pid, int32_t tid, int64_t ts)
{
    if (!td_tasks_count(trace->tasks))
        return;
    struct td_thread *thread =
        ts == TD_NULL ? only_owner(trace->tasks, tid) : td_tasks_find(trace->tasks, tid, ts);
    if (thread)
        td_owners_claim(trace, thread, pid, TD_BY_PERF, ts == TD_NULL ? thread->since : ts);
}

void td_perf_claim_all(const struct td_perf_threads *threads)
{
    struct td_trace *trace = threads->trace;
    TD_VEC_EACH(life, &threads->lives)
        td_perf_claim_thread(trace, life->pid, life->tid, TD_NULL);
    /* Only now is there a main thread for each process, to take its name. */
    TD_VEC_EACH(life, &threads->lives) {
        struct td_thread *thread = only_owner(trace->tasks, life->tid);
        if (thread && !life->inherited)
            td_tasks_name_thread(trace->tasks, thread, life->name, TD_FROM_LISTING, 0);
    }
}

struct td_bytes td_perf_thread_name(struct td_trace *trace, const struct td_perf_life *life)
{
    const struct td_thread *known = life->name.size ? NULL : only_owner(trace->tasks, life->tid);
    return td_stable_name(&trace->arena, known ? known->name : life->name, life->pid, life->tid);
}

struct td_bytes td_perf_process_name(struct td_trace *trace, const struct td_perf_life *main)
{
    const struct td_thread *known = main->name.size ? NULL : only_owner(trace->tasks, main->pid);
    if (!known || !known->led)
        return td_perf_thread_name(trace, main);
    return td_stable_name(&trace->arena, td_process_name(known->led), main->pid, main->pid);
}
