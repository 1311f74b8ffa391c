#include "codec/model/kernel/lifetimes.h"

/* One birth can raise both task_newtask and, right after, sched_process_fork. */
static struct td_thread *born(struct td_tasks *tasks, const struct td_event *event)
{
    int32_t tid = (int32_t)event->task.tid;
    struct td_thread *child = td_tasks_latest(tasks, tid);
    bool announced = event->kind == TD_EV_FORK && child && child->awaits_fork && !child->gone &&
                     child->end_ts == TD_NULL;
    if (!announced) {
        child = td_tasks_start(tasks, tid, event->ts);
        child->start_ts = event->ts;
    }
    child->awaits_fork = event->kind == TD_EV_NEW_TASK;
    return child;
}

static void note_descent(struct td_trace *trace, const struct td_event *event,
                         struct td_thread *child, struct td_thread *parent)
{
    if (event->task.clone_flags & TD_CLONE_AS_THREAD)
        td_owners_share(parent, child);
    else
        td_owners_claim(trace, child, child->tid, TD_BY_FORK, event->ts);
}

static struct td_thread *subject_of(struct td_tasks *tasks, const struct td_event *event,
                                    struct td_thread *emitter)
{
    int32_t tid = (int32_t)event->task.tid;
    if (!tid) /* some kernels leave the pid out of task_rename */
        return event->kind == TD_EV_RENAME && emitter->tid ? emitter : NULL;
    if (event->kind == TD_EV_NEW_TASK || event->kind == TD_EV_FORK)
        return born(tasks, event);
    if (event->kind != TD_EV_FREE)
        return td_tasks_thread(tasks, tid, event->ts);

    /* Freeing comes late, when the id may have a new owner: only a thread that exited is meant. */
    struct td_thread *latest = td_tasks_latest(tasks, tid);
    if (!latest)
        return td_tasks_start(tasks, tid, event->ts);
    return latest->end_ts != TD_NULL || latest->itid == (uint32_t)tid ? latest : NULL;
}

void td_lifetimes_apply(struct td_trace *trace, const struct td_event *event,
                        struct td_thread *emitter)
{
    struct td_tasks *tasks = trace->tasks;
    struct td_thread *thread = subject_of(tasks, event, emitter);
    if (!thread) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "task event of no known thread", 1);
        return;
    }
    td_tasks_name_thread(tasks, thread, event->task.comm, TD_FROM_KERNEL, event->ts);
    if (event->kind == TD_EV_NEW_TASK)
        note_descent(trace, event, thread, emitter);

    /* A thread still runs for a moment after it exits, so only freeing gives up its id. */
    if ((event->kind == TD_EV_EXIT || event->kind == TD_EV_FREE) && thread->end_ts == TD_NULL)
        thread->end_ts = event->ts;
    thread->gone |= event->kind == TD_EV_FREE;
}
