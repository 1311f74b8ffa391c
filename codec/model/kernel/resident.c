#include "codec/model/kernel/resident.h"

#include "base/map.h"
#include "codec/core/owners.h"

#include <glib.h>

/* Linux's MM_FILEPAGES and so on, and Android's one more. */
enum {
    PART_ANONYMOUS = 1,
};
static const char *const part_names[] = {"mem.rss.file", "mem.rss.anon", "mem.swap",
                                         "mem.rss.shmem", "mem.unreclaimable"};

struct task {
    bool borrows;  /* it runs in its parent's space, as between vfork and exec */
    int64_t space; /* of a main thread: its process's last, or the borrowed one; 0 if unknown */
};

struct td_resident {
    struct td_trace *trace;
    struct td_counters *counters;
    struct td_map owners;      /* space -> const struct td_process * */
    TD_VEC(struct task) tasks; /* by thread index */
};

struct td_resident *td_resident_new(struct td_trace *trace, struct td_counters *counters)
{
    struct td_resident *resident = TD_ARENA_NEW(&trace->arena, struct td_resident);
    resident->trace = trace;
    resident->counters = counters;
    resident->owners = td_map_make(trace->heap, sizeof(struct td_process *));
    return resident;
}

static struct task *task_of(struct td_resident *resident, const struct td_thread *thread)
{
    return &TD_VEC_AT(resident->trace->heap, &resident->tasks, thread->index);
}

void td_resident_note_task(struct td_resident *resident, const struct td_event *event,
                           const struct td_thread *emitter)
{
    const struct td_thread *thread =
        td_tasks_latest(resident->trace->tasks, (int32_t)event->task.tid);
    int64_t sharing = event->task.clone_flags & (TD_CLONE_SHARING_MEMORY | TD_CLONE_AS_THREAD);
    if (thread && event->kind == TD_EV_NEW_TASK && sharing == TD_CLONE_SHARING_MEMORY) {
        int64_t space = emitter->process ? task_of(resident, emitter->process->main)->space : 0;
        *task_of(resident, thread) = (struct task){.borrows = true, .space = space};
    } else if (thread && event->kind == TD_EV_RENAME) { /* as exec does */
        task_of(resident, thread)->borrows = false;
    }
}

/* A kernel worker takes on the space of whichever process it works for. */
static bool is_own_space(struct td_resident *resident, const struct td_event *event,
                         const struct td_thread *emitter)
{
    const struct task *task = task_of(resident, emitter);
    bool is_borrowed = task->borrows && (!task->space || task->space == event->resident.space);
    return event->resident.is_emitters && emitter->tid && !is_borrowed &&
           !td_bytes_starts(emitter->name, "kworker/");
}

/* The recorder's own helpers end before they are listed. Their memory is not worth a survey. */
static const struct td_process *process_of(struct td_trace *trace, struct td_thread *thread,
                                           int64_t ts)
{
    if (thread->leaders[TD_BY_TGID])
        td_owners_settle(trace, thread, ts);
    return thread->is_settled ? thread->process : NULL;
}

static const struct td_process *claim(struct td_resident *resident, const struct td_event *event,
                                      struct td_thread *emitter)
{
    const struct td_process **owner =
        td_map_put(&resident->owners, (uint64_t)event->resident.space, 0);
    *owner = process_of(resident->trace, emitter, event->ts);
    if (*owner)
        *task_of(resident, (*owner)->main) = (struct task){.space = event->resident.space};
    return *owner;
}

/* A space's id passes to a new process once the old one has ended, or has left it by exec. */
static const struct td_process *recall(struct td_resident *resident, const struct td_event *event)
{
    const struct td_process **known =
        td_map_find(&resident->owners, (uint64_t)event->resident.space, 0);
    const struct td_process *owner = known ? *known : NULL;
    if (!owner || owner->main->end_ts != TD_NULL ||
        task_of(resident, owner->main)->space != event->resident.space)
        return NULL;
    if (event->resident.part == PART_ANONYMOUS && !event->resident.bytes) /* it is torn down */
        *known = NULL;
    return owner;
}

void td_resident_apply(struct td_resident *resident, const struct td_event *event,
                       struct td_thread *emitter)
{
    struct td_trace *trace = resident->trace;
    if (trace->is_survey)
        return;
    if ((uint64_t)event->resident.part >= G_N_ELEMENTS(part_names) || event->resident.bytes < 0) {
        td_trace_count(trace, TD_Q_BAD_VALUES, "rss_stat", 1);
        return;
    }
    const struct td_process *process = NULL;
    if (event->resident.space != TD_NULL && event->resident.is_emitters != TD_NULL)
        process = is_own_space(resident, event, emitter) ? claim(resident, event, emitter)
                                                         : recall(resident, event);
    if (!process) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "rss_stat of no known process", 1);
        return;
    }
    struct td_counter_track track = {.kind = TD_COUNTER_MEMORY,
                                     .name = td_str(part_names[event->resident.part]),
                                     .process = process};
    td_counters_set(resident->counters, track, event->ts, event->resident.bytes);
}
