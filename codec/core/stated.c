#include "codec/core/stated.h"

static bool may_be_in(const struct td_thread *thread, int32_t pid)
{
    if (thread->process)
        return thread->process->main->tid == pid;
    const struct td_thread *marked = thread->leaders[TD_BY_MARKER];
    return !marked || marked->tid == pid;
}

static struct td_thread *owner_in(struct td_tasks *tasks, int32_t pid, int32_t tid, int64_t ts)
{
    struct td_thread *owner = tid ? td_tasks_thread_at(tasks, tid, ts) : NULL;
    bool fits = owner && may_be_in(owner, pid) && !td_thread_had_ended(owner, ts);
    return fits ? owner : td_tasks_stranger(tasks, pid, tid, ts);
}

static void settle(struct td_thread *thread, struct td_process *process)
{
    if (!thread->process)
        thread->process = process;
    if (!thread->leaders[TD_BY_POLL])
        thread->leaders[TD_BY_POLL] = thread->process->main;
    thread->process->is_used = true;
    thread->is_settled = true;
}

struct td_process *td_stated_process(struct td_tasks *tasks, int32_t pid, int64_t ts)
{
    struct td_thread *main = owner_in(tasks, pid, pid, ts);
    settle(main, td_tasks_led_by(tasks, main));
    return main->process;
}

struct td_thread *td_stated_thread(struct td_tasks *tasks, int32_t pid, int32_t tid, int64_t ts)
{
    struct td_process *process = td_stated_process(tasks, pid, ts);
    struct td_thread *thread = owner_in(tasks, pid, tid, ts);
    settle(thread, process);
    return thread;
}

struct td_thread *td_stated_sandboxed_thread(struct td_tasks *tasks, int32_t pid, int32_t tid,
                                             int64_t ts)
{
    struct td_process *process = td_stated_process(tasks, pid, ts);
    struct td_thread *thread = td_tasks_stranger(tasks, pid, tid, ts);
    settle(thread, process);
    return thread;
}
