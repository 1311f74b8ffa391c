#include "codec/model/kernel/timeline.h"

#include "codec/core/owners.h"
#include "codec/model/app/trackers.h"
#include "codec/model/kernel/binder.h"
#include "codec/model/kernel/block.h"
#include "codec/model/kernel/irq.h"
#include "codec/model/kernel/lifetimes.h"
#include "codec/model/kernel/resident.h"
#include "codec/model/kernel/sched.h"
#include "codec/model/kernel/speeds.h"
#include "codec/model/kernel/syscalls.h"

#include <glib.h>

/* The threads last seen on a CPU: if it loses events, theirs are the ones that are gone. */
struct sighting {
    struct td_thread *thread; /* NULL if it is in no queue */
    uint32_t cpu;
    GList link; /* in that CPU's queue */
};

/* A CPU's latest events of one stream, all at one time. */
struct instant {
    int64_t ts;
    uint8_t stream;
    uint64_t kinds; /* a bit for each */
};

struct timeline {
    struct td_trace *trace;
    struct td_tasks *tasks;
    const struct td_event_source *source;
    struct td_sched *sched;
    struct td_speeds *speeds;
    struct td_trackers trackers;
    struct td_binder *binder;
    struct td_irqs *irqs;
    struct td_syscalls *syscalls;
    struct td_block_requests *block_requests;
    struct td_resident *resident;
    TD_VEC(struct sighting *) sightings; /* by thread index */
    TD_VEC(GQueue) seen_on;              /* by CPU */
    TD_VEC(bool) resuming;               /* by CPU: its next event is the first after a loss */
    TD_VEC(struct instant) instants;     /* by CPU */
    int64_t clock_offset, first_ts, last_ts;
    bool has_renames; /* task_rename was recorded */
};

static void move(struct timeline *timeline, struct td_thread *thread, uint32_t cpu)
{
    struct td_heap *heap = timeline->trace->heap;
    struct sighting **slot = &TD_VEC_AT(heap, &timeline->sightings, thread->index);
    if (!*slot)
        *slot = TD_ARENA_NEW(&timeline->trace->arena, struct sighting);
    struct sighting *sighting = *slot;
    if (sighting->thread)
        g_queue_unlink(&timeline->seen_on.items[sighting->cpu], &sighting->link);
    *sighting = (struct sighting){thread, cpu, {.data = sighting}};
    g_queue_push_tail_link(&TD_VEC_AT(heap, &timeline->seen_on, cpu), &sighting->link);
}

static inline void see(struct timeline *timeline, struct td_thread *thread, uint32_t cpu)
{
    const struct sighting *last =
        TD_VEC_AT(timeline->trace->heap, &timeline->sightings, thread->index);
    if (!last || !last->thread || last->cpu != cpu)
        move(timeline, thread, cpu);
}

static void abandon_thread(struct timeline *timeline, const struct td_thread *thread)
{
    td_slices_abandon(timeline->trackers.slices, thread);
    td_syscalls_abandon(timeline->syscalls, thread);
}

static void on_loss(struct timeline *timeline, const struct td_event *event)
{
    GQueue *seen = &TD_VEC_AT(timeline->trace->heap, &timeline->seen_on, event->cpu);
    for (GList *link = NULL; (link = g_queue_pop_head_link(seen));) {
        struct sighting *sighting = link->data;
        abandon_thread(timeline, sighting->thread);
        sighting->thread = NULL;
    }
    td_sched_loss(timeline->sched, event);
    td_irqs_abandon(timeline->irqs, event->cpu);
    td_block_requests_note_loss(timeline->block_requests);
    td_slices_note_loss(timeline->trackers.slices);
    TD_VEC_AT(timeline->trace->heap, &timeline->resuming, event->cpu) = true;
}

/* The thread that is on a CPU after a loss ran there during it, wherever it was last seen. */
static void on_resume(struct timeline *timeline, const struct td_event *event)
{
    bool has_prev = event->kind == TD_EV_SWITCH && !event->omits_emitter;
    int64_t tid = has_prev ? event->context_switch.prev_tid : event->tid;
    const struct td_thread *thread = td_tasks_latest(timeline->tasks, (int32_t)tid);
    if (thread)
        abandon_thread(timeline, thread);
    timeline->resuming.items[event->cpu] = false;
}

/* A thread that an event names. Idle has one tid but a name per CPU, so it keeps its own. */
static inline struct td_thread *named_thread(struct timeline *timeline, int64_t tid,
                                             struct td_bytes comm, int64_t ts)
{
    struct td_thread *thread = td_tasks_thread(timeline->tasks, (int32_t)tid, ts);
    if (thread->tid)
        td_tasks_name_thread(timeline->tasks, thread, comm, TD_FROM_KERNEL, ts);
    return thread;
}

static void on_switch(struct timeline *timeline, const struct td_event *event,
                      struct td_thread *emitter)
{
    struct td_thread *prev = event->omits_emitter
                                 ? emitter
                                 : named_thread(timeline, event->context_switch.prev_tid,
                                                event->context_switch.prev_comm, event->ts);
    struct td_thread *next = named_thread(timeline, event->context_switch.next_tid,
                                          event->context_switch.next_comm, event->ts);
    if (timeline->trace->is_survey) {
        td_sched_survey_switch(timeline->sched, event, prev, next);
        return;
    }
    td_sched_switch(timeline->sched, event, prev, next);
    td_speeds_set_busy(timeline->speeds, event->cpu, event->ts, next->tid != 0);
    if (next->tid)
        see(timeline, next, event->cpu);
}

static void on_wakeup(struct timeline *timeline, const struct td_event *event,
                      const struct td_thread *waker)
{
    const struct td_thread *woken =
        named_thread(timeline, event->task.tid, event->task.comm, event->ts);
    if (!timeline->trace->is_survey)
        td_sched_wakeup(timeline->sched, event, waker, woken);
}

static void on_blocked_reason(struct timeline *timeline, const struct td_event *event)
{
    const struct td_thread *thread = td_tasks_latest(timeline->tasks, (int32_t)event->blocked.tid);
    td_sched_blocked(timeline->sched, thread, event->blocked.io_wait,
                     td_kernel_function(timeline->source->symbols, (uint64_t)event->blocked.caller,
                                        event->blocked.caller_name));
}

static void on_power(struct timeline *timeline, const struct td_event *event)
{
    struct td_counter_track track = {.kind = TD_COUNTER_CPU, .cpu = event->power.cpu};
    int64_t value = event->power.value;
    switch (event->kind) {
    case TD_EV_CPU_FREQUENCY:
        track.name = td_str("cpu_frequency");
        if ((uint64_t)event->power.cpu < TD_MAX_CPUS)
            td_speeds_set_frequency(timeline->speeds, (uint32_t)event->power.cpu, event->ts, value);
        break;
    case TD_EV_CPU_FREQUENCY_LIMITS:
        track.name = td_str("cpu_frequency_limits_max");
        td_counters_set(timeline->trackers.counters, track, event->ts, event->power.max);
        track.name = td_str("cpu_frequency_limits_min");
        break;
    case TD_EV_CPU_IDLE: /* 2^32-1 means leaving idle, and so becomes 0 */
        track.name = td_str("cpu_idle");
        value = (uint32_t)((uint32_t)value + 1);
        break;
    case TD_EV_CLOCK_RATE:
        track.kind = TD_COUNTER_CLOCK_RATE;
        track.name = event->power.name;
        break;
    default:
        track.kind = TD_COUNTER_CLOCK_STATE;
        track.name = event->power.name;
        value = event->kind == TD_EV_CLOCK_ENABLE;
    }
    td_counters_set(timeline->trackers.counters, track, event->ts, value);
}

static void on_work_start(struct timeline *timeline, const struct td_event *event,
                          const struct td_thread *worker)
{
    struct td_bytes function = td_kernel_function(
        timeline->source->symbols, (uint64_t)event->work.function, event->work.function_name);
    td_slices_begin(timeline->trackers.slices, (struct td_slice){.ts = event->ts,
                                                                 .category = TD_SLICE_WORKQUEUE,
                                                                 .thread = worker,
                                                                 .name = function});
}

/* A begin or an end carries its writer's pid. Other markers may be written for another process. */
static void note_writer(struct timeline *timeline, const struct td_event *event,
                        struct td_thread *writer)
{
    const struct td_marker *marker = &event->marker;
    if (!td_marker_is_of_process(marker) || marker->pid == event->tgid || marker->pid == event->tid)
        td_owners_claim(timeline->trace, writer, marker->pid, TD_BY_MARKER, event->ts);
}

static void on_marker(struct timeline *timeline, const struct td_event *event,
                      struct td_thread *writer)
{
    struct td_trace *trace = timeline->trace;
    const struct td_marker *marker = &event->marker;
    note_writer(timeline, event, writer);
    if (trace->is_survey)
        return;
    if (marker->kind != TD_MARKER_CLOCK_SYNC) /* it makes no row, so is not worth a survey */
        td_owners_settle(trace, writer, event->ts);
    const struct td_process *process = td_marker_is_of_process(marker)
                                           ? td_owners_meant(trace, writer, marker->pid, event->ts)
                                           : writer->process;
    td_trackers_mark(&timeline->trackers, marker,
                     (struct td_marker_origin){event->ts, writer, process, TD_SLICE_MARKER});
}

/* The kernel's own slices on a thread. Their rows name its process. */
static void on_thread_slice(struct timeline *timeline, const struct td_event *event,
                            struct td_thread *thread)
{
    if (timeline->trace->is_survey)
        return;
    td_owners_settle(timeline->trace, thread, event->ts);
    switch (event->kind) {
    case TD_EV_BINDER_SEND:
        td_binder_send(timeline->binder, event, thread);
        break;
    case TD_EV_BINDER_RECEIVE:
        td_binder_receive(timeline->binder, event, thread);
        break;
    case TD_EV_WORK_START:
        on_work_start(timeline, event, thread);
        break;
    case TD_EV_SYSCALL_ENTER:
        td_syscalls_enter(timeline->syscalls, event, thread);
        break;
    case TD_EV_SYSCALL_EXIT:
        td_syscalls_exit(timeline->syscalls, event, thread);
        break;
    default:
        td_slices_end(timeline->trackers.slices, thread, TD_SLICE_WORKQUEUE, event->ts);
    }
}

static void route(struct timeline *timeline, const struct td_event *event,
                  struct td_thread *emitter)
{
    static const enum td_category irq_categories[TD_EV_COUNT] = {
        [TD_EV_IRQ_ENTRY] = TD_SLICE_IRQ,         [TD_EV_IRQ_EXIT] = TD_SLICE_IRQ,
        [TD_EV_SOFTIRQ_ENTRY] = TD_SLICE_SOFTIRQ, [TD_EV_SOFTIRQ_EXIT] = TD_SLICE_SOFTIRQ,
        [TD_EV_IPI_ENTRY] = TD_SLICE_IPI,         [TD_EV_IPI_EXIT] = TD_SLICE_IPI,
    };
    /* clang-format off */
    switch (event->kind) {
    case TD_EV_MARKER:
        on_marker(timeline, event, emitter);
        break;
    case TD_EV_SWITCH:
        on_switch(timeline, event, emitter);
        break;
    case TD_EV_WAKEUP: case TD_EV_WAKEUP_NEW: case TD_EV_WAKING:
        on_wakeup(timeline, event, emitter);
        break;
    case TD_EV_BLOCKED_REASON:
        on_blocked_reason(timeline, event);
        break;
    case TD_EV_SUSPEND:
        td_sched_suspend(timeline->sched, event);
        break;
    case TD_EV_NEW_TASK: case TD_EV_FORK: case TD_EV_RENAME: case TD_EV_EXIT: case TD_EV_FREE:
        timeline->has_renames |= event->kind == TD_EV_RENAME;
        td_lifetimes_apply(timeline->trace, event, emitter);
        td_resident_note_task(timeline->resident, event, emitter);
        break;
    case TD_EV_CPU_FREQUENCY: case TD_EV_CPU_FREQUENCY_LIMITS: case TD_EV_CPU_IDLE:
    case TD_EV_CLOCK_RATE: case TD_EV_CLOCK_ENABLE: case TD_EV_CLOCK_DISABLE:
        on_power(timeline, event);
        break;
    case TD_EV_IRQ_ENTRY: case TD_EV_SOFTIRQ_ENTRY: case TD_EV_IPI_ENTRY:
        td_irqs_enter(timeline->irqs, irq_categories[event->kind], event);
        break;
    case TD_EV_IRQ_EXIT: case TD_EV_SOFTIRQ_EXIT: case TD_EV_IPI_EXIT:
        td_irqs_exit(timeline->irqs, irq_categories[event->kind], event);
        break;
    case TD_EV_BINDER_SEND: case TD_EV_BINDER_RECEIVE: case TD_EV_WORK_START: case TD_EV_WORK_END:
    case TD_EV_SYSCALL_ENTER: case TD_EV_SYSCALL_EXIT:
        on_thread_slice(timeline, event, emitter);
        break;
    case TD_EV_BLOCK_INSERT: case TD_EV_BLOCK_ISSUE: case TD_EV_BLOCK_COMPLETE:
        td_block_requests_apply(timeline->block_requests, event, emitter);
        break;
    case TD_EV_RESIDENT:
        td_resident_apply(timeline->resident, event, emitter);
        break;
    case TD_EV_SKIPPED: case TD_EV_LOSS: case TD_EV_COUNT:
        break;
    }
    /* clang-format on */
}

/* Only a switch or a wake-up may omit its emitter, so only those can be left with none. */
static bool supply_emitter(const struct timeline *timeline, struct td_event *event)
{
    const struct td_thread *running = td_sched_running(timeline->sched, event->cpu);
    if (running)
        event->tid = running->tid;
    return running;
}

/* A CPU's first switch, or its first after a loss, that does not say which thread leaves. */
static void on_unknown_switch(struct timeline *timeline, const struct td_event *event)
{
    if (event->cpu < timeline->resuming.count)
        timeline->resuming.items[event->cpu] = false;
    on_switch(timeline, event, NULL);
}

/* A thread that took its id over unseen cannot be told from the one before it. */
static int32_t tgid_of(const struct timeline *timeline, const struct td_event *event,
                       const struct td_thread *emitter)
{
    const struct td_event_source *source = timeline->source;
    if (!source->tgid_of)
        return event->tgid;
    if (emitter->leaders[TD_BY_TGID])
        return emitter->leaders[TD_BY_TGID]->tid;
    bool took_over_unseen = emitter->itid != (uint32_t)emitter->tid && emitter->start_ts == TD_NULL;
    return took_over_unseen ? 0 : source->tgid_of(source->context, emitter->tid, event->ts);
}

static struct td_thread *note_emitter(struct timeline *timeline, struct td_event *event)
{
    if (event->cpu < timeline->resuming.count && timeline->resuming.items[event->cpu])
        on_resume(timeline, event);

    struct td_thread *emitter = td_tasks_thread(timeline->tasks, event->tid, event->ts);
    if (emitter->tid) {
        td_tasks_look_up(timeline->tasks, emitter, event->comm,
                         timeline->source->lookups_are_final);
        event->tgid = tgid_of(timeline, event, emitter);
        if (!td_owners_know(emitter, event->tgid, TD_BY_TGID))
            td_owners_claim(timeline->trace, emitter, event->tgid, TD_BY_TGID, event->ts);
        see(timeline, emitter, event->cpu);
    }
    return emitter;
}

static bool is_copy(struct timeline *timeline, const struct td_event *event)
{
    _Static_assert(TD_EV_COUNT <= 64, "a kind has a bit");
    struct instant *last = &TD_VEC_AT(timeline->trace->heap, &timeline->instants, event->cpu);
    uint64_t kind = UINT64_C(1) << event->kind;
    if (last->ts == event->ts && last->stream != event->stream)
        return last->kinds & kind;
    *last = (struct instant){event->ts, event->stream,
                             (last->ts == event->ts ? last->kinds : 0) | kind};
    return false;
}

static void apply(void *target, void *item)
{
    struct timeline *timeline = target;
    struct td_trace *trace = timeline->trace;
    struct td_event *event = item;
    event->ts = td_time_shift((uint64_t)event->ts, timeline->clock_offset);
    if (event->kind == TD_EV_LOSS) {
        on_loss(timeline, event);
        return;
    }
    if (timeline->source->has_streams && is_copy(timeline, event)) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "copy from another data source", 1);
        return;
    }
    trace->summary->events++;
    timeline->first_ts = MIN(timeline->first_ts, event->ts);
    timeline->last_ts = event->ts;
    td_writer_cover(&trace->writer, event->ts, event->ts);
    bool has_emitter = !event->omits_emitter || supply_emitter(timeline, event);
    if (has_emitter)
        route(timeline, event, note_emitter(timeline, event));
    else if (event->kind == TD_EV_SWITCH)
        on_unknown_switch(timeline, event);
    else
        on_wakeup(timeline, event, NULL);
}

void td_count_cpu_losses(struct td_tally *tally, uint32_t cpu, uint64_t count)
{
    td_tally_printf(tally, TD_Q_LOST_EVENTS, count, "ftrace cpu %u", cpu);
}

void td_batch_add_loss(struct td_batch *batch, uint32_t cpu, int64_t ts, uint64_t count)
{
    td_count_cpu_losses(&td_batch_scratch(batch)->tally, cpu, count);
    *(struct td_event *)td_batch_add(batch) =
        (struct td_event){.ts = ts, .kind = TD_EV_LOSS, .cpu = cpu};
}

bool td_timeline_run(struct td_trace *trace, const struct td_event_source *source,
                     struct td_error *err)
{
    struct td_trackers trackers = td_trackers_make(trace, source->clock);
    struct td_irqs *irqs = td_irqs_new(trace, trackers.slices);
    struct timeline timeline = {.trace = trace,
                                .tasks = trace->tasks,
                                .source = source,
                                .sched = td_sched_new(trace, trackers.turns, irqs),
                                .speeds = td_speeds_new(trace),
                                .trackers = trackers,
                                .binder = td_binder_new(trace, trackers.slices, trackers.turns),
                                .syscalls = td_syscalls_new(trace, trackers.slices),
                                .block_requests = td_block_requests_new(trace),
                                .resident = td_resident_new(trace, trackers.counters),
                                .irqs = irqs,
                                .clock_offset = td_clocks_offset(&trace->clocks, source->clock) +
                                                source->clock_offset,
                                .first_ts = TD_MAX_TIME};
    struct td_process *idle = td_tasks_process_at(trace->tasks, 0, 0);
    td_tasks_name_thread(trace->tasks, idle->main, td_str("swapper"), TD_FROM_KERNEL, 0);

    struct td_merge merge = {.event_size = sizeof(struct td_event),
                             .decode = source->decode,
                             .source = source->context,
                             .apply = apply,
                             .target = &timeline,
                             .text_offset = offsetof(struct td_event, comm),
                             .is_dense = source->is_dense};
    if (!td_merge_run(trace, &merge, source->chunks, err))
        return false;
    if (!timeline.has_renames) /* or else no thread was renamed unseen */
        td_tasks_apply_lookups(trace->tasks);
    td_sched_finish(timeline.sched);
    td_speeds_finish(timeline.speeds, timeline.first_ts, timeline.last_ts);
    td_irqs_finish(timeline.irqs);
    td_syscalls_finish(timeline.syscalls);
    td_block_requests_finish(timeline.block_requests);
    td_trackers_finish(&timeline.trackers);
    return true;
}
