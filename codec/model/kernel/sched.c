#include "codec/model/kernel/sched.h"

#include "codec/metrics/by_task.h"
#include "codec/model/kernel/suspends.h"

#include <glib.h>

#define SCHED_SLICE_COLUMNS(X) \
    X(I64, ts)                 \
    X(I64, dur)                \
    X(I16, cpu)                \
    X(I64, itid)               \
    X(I16, end_state)          \
    X(I16, priority)
TD_TABLE(sched_slice, TD_BLOCKS, SCHED_SLICE_COLUMNS);

#define THREAD_STATE_COLUMNS(X) \
    X(I64, ts)                  \
    X(I64, dur)                 \
    X(I64, itid)                \
    X(I16, state)               \
    X(I16, cpu)                 \
    X(TEXT, blocked_function)   \
    X(BOOL, io_wait)
TD_TABLE(thread_state, TD_BLOCKS, THREAD_STATE_COLUMNS);

#define WAKEUP_COLUMNS(X) \
    X(I64, ts)            \
    X(I64, itid)          \
    X(I64, waker_itid)    \
    X(I16, name)          \
    X(I16, target_cpu)
TD_TABLE(wakeup, TD_BLOCKS, WAKEUP_COLUMNS);

/* Stored as these numbers; store.state_name() has the names in the same order. */
enum state {
    NO_STATE,
    RUNNING,
    RUNNABLE,
    PREEMPTED,
    SLEEPING,
    BLOCKED,
    BLOCKED_IO,
    BLOCKED_NOT_IO,
    KILLABLE,
    KILLABLE_IO,
    KILLABLE_NOT_IO,
    STOPPED,
    TRACED,
    DEAD,
    ZOMBIE,
    PARKED,
    IDLE,
    UNKNOWN,
};

/* Nearly every Running row of thread_state would repeat a row of sched_slice. It is left out, and
 * that row's end_state has this added. store.repeated_rows() puts it back. */
enum {
    STANDS_FOR_STATE = 32,
};

/* The first row whose bits are all set in prev_state names it. The bit for preemption lies above
 * the states' bits, and so has moved with their number between kernel releases. */
static const struct {
    int64_t bits;
    enum state state;
} state_bits[] = {
    {0x01, SLEEPING},   {0x402, IDLE},      {0x82, KILLABLE},    {0x102, KILLABLE},
    {0x02, BLOCKED},    {0x04, STOPPED},    {0x08, TRACED},      {0x10, DEAD},
    {0x20, ZOMBIE},     {0x40, PARKED},     {0x80, IDLE},        {0x100, PREEMPTED},
    {0x400, PREEMPTED}, {0x800, PREEMPTED}, {0x1000, PREEMPTED},
};

/* A wake-up can overtake the switch that puts its thread to sleep, by microseconds. One that is
 * older than this belongs to a sleep that the thread never began. */
enum {
    LONGEST_OVERTAKING_NS = 1000 * 1000,
};

struct moment {
    bool is_set;
    int64_t ts;
};

struct thread {
    struct thread_state_row now; /* the open row, unless its state is NO_STATE */

    /* The last sleep, closed but not written: its reason can still come. */
    struct thread_state_row slept;

    /* Since its last switch: the first sched_wakeup, the first sched_waking, the last of either. */
    struct moment wakeup, waking, last_woken;
    bool is_overtaken; /* it was woken just before the switch that opened `now` */
    bool is_in_slice;  /* a row of sched_slice stands for `now` */
};

struct cpu {
    struct sched_slice_row slice;   /* open */
    const struct td_thread *thread; /* NULL if there is no slice */
};

struct td_sched {
    struct td_trace *trace;
    struct td_turns *turns;
    const struct td_irqs *irqs;
    TD_VEC(struct thread) threads; /* by index */
    TD_VEC(struct cpu) cpus;
    struct td_suspends suspends;
    struct moment last_loss;
    bool has_wakeups, has_wakeups_by_interrupts;
    uint64_t switches;
    uint64_t sleeps_without_wakeup;
};

struct td_sched *td_sched_new(struct td_trace *trace, struct td_turns *turns,
                              const struct td_irqs *irqs)
{
    struct td_sched *sched = TD_ARENA_NEW(&trace->arena, struct td_sched);
    sched->trace = trace;
    sched->turns = turns;
    sched->irqs = irqs;
    return sched;
}

static enum state state_of(int64_t prev_state)
{
    for (size_t i = 0; prev_state > 0 && i < G_N_ELEMENTS(state_bits); i++)
        if ((prev_state & state_bits[i].bits) == state_bits[i].bits)
            return state_bits[i].state;
    return prev_state ? UNKNOWN : RUNNABLE;
}

static bool is_sleep(int64_t state)
{
    return state >= SLEEPING && state != DEAD && state != ZOMBIE;
}

static enum td_wait_part part_of(int64_t state)
{
    if (state == RUNNABLE || state == PREEMPTED)
        return TD_PART_RUNNABLE;
    if (state == BLOCKED_IO || state == KILLABLE_IO)
        return TD_PART_IO;
    if (state >= BLOCKED && state <= KILLABLE_NOT_IO)
        return TD_PART_BLOCKED;
    return is_sleep(state) && state != UNKNOWN ? TD_PART_SLEEPING : TD_PART_NOT_RECORDED;
}

static bool awaits_reason(const struct thread_state_row *row)
{
    return is_sleep(row->state) && row->io_wait == TD_NULL;
}

static inline struct thread *state_for(struct td_sched *sched, const struct td_thread *thread)
{
    return &TD_VEC_AT(sched->trace->heap, &sched->threads, thread->index);
}

static inline void write_state(struct td_sched *sched, struct thread_state_row *row)
{
    if (row->state != NO_STATE)
        td_writer_add(&sched->trace->writer, thread_state_table(), row);
    row->state = NO_STATE;
}

static void count_wait(struct td_sched *sched, const struct td_thread *owner,
                       const struct thread_state_row *row)
{
    if (row->state == RUNNABLE || row->state == PREEMPTED)
        td_by_task_add_time(sched->trace, owner, TD_TIME_RUNNABLE, row->dur);
    else if (row->state >= BLOCKED && row->state <= KILLABLE_NOT_IO)
        td_by_task_add_time(sched->trace, owner, TD_TIME_BLOCKED, row->dur);
}

static void enter_state(struct td_sched *sched, const struct td_thread *owner, enum state state,
                        int64_t ts, int64_t cpu)
{
    struct thread *thread = state_for(sched, owner);
    thread->now.dur = td_suspends_awake(&sched->suspends, thread->now.ts, ts);
    count_wait(sched, owner, &thread->now);
    if (thread->is_in_slice) {
        td_writer_count(&sched->trace->writer, thread_state_table());
        thread->is_in_slice = false;
    } else if (awaits_reason(&thread->now)) {
        write_state(sched, &thread->slept);
        thread->slept = thread->now;
    } else {
        write_state(sched, &thread->now);
    }
    thread->now =
        (struct thread_state_row){ts, TD_NULL, owner->itid, state, cpu, TD_NO_BYTES, TD_NULL};
}

static void forget_wakeups(struct thread *thread)
{
    thread->wakeup.is_set = thread->waking.is_set = thread->last_woken.is_set = false;
    thread->is_overtaken = false;
}

/* After a loss, the wake-up that really ended the sleep may be among the lost events. */
static bool never_slept(const struct td_sched *sched, const struct thread *thread)
{
    return thread->is_overtaken &&
           !(sched->last_loss.is_set && sched->last_loss.ts >= thread->now.ts);
}

/* A wake-up counts only once the switch-in confirms it. sched_waking comes as the waker begins,
 * sched_wakeup when the thread is on a run queue, so the first only stands in for the second. */
static void apply_wakeup(struct td_sched *sched, const struct td_thread *owner,
                         struct thread *thread)
{
    struct moment woken = thread->wakeup.is_set ? thread->wakeup : thread->waking;
    if (woken.is_set)
        enter_state(sched, owner, RUNNABLE, woken.ts, TD_NULL);
    else if (!never_slept(sched, thread))
        sched->sleeps_without_wakeup += is_sleep(thread->now.state);
    else if (awaits_reason(&thread->now))
        thread->now.state = RUNNABLE;
    else /* a row of no length keeps the reason */
        enter_state(sched, owner, RUNNABLE, thread->now.ts, TD_NULL);
}

static void switch_in(struct td_sched *sched, const struct td_event *event,
                      const struct td_thread *owner)
{
    struct thread *thread = state_for(sched, owner);
    enum td_wait_part part = part_of(thread->now.state);
    if (thread->now.state != RUNNING)
        apply_wakeup(sched, owner, thread);
    int64_t woken = thread->now.state == RUNNABLE ? thread->now.ts : event->ts;
    td_turns_resume(sched->turns, owner, part, woken, event->ts);
    forget_wakeups(thread);
    enter_state(sched, owner, RUNNING, event->ts, event->cpu);
}

/* Its switch-in on another CPU, at the same instant or after lost events, came first. */
static bool runs_elsewhere(const struct thread *thread, uint32_t cpu)
{
    return thread->now.state == RUNNING && thread->now.cpu != cpu;
}

static void note_death(struct td_thread *owner, enum state state, int64_t ts)
{
    if (state != DEAD && state != ZOMBIE)
        return;
    owner->gone = true;
    if (owner->end_ts == TD_NULL)
        owner->end_ts = ts;
}

static void switch_out(struct td_sched *sched, const struct td_event *event,
                       struct td_thread *owner, enum state state)
{
    struct thread *thread = state_for(sched, owner);
    if (runs_elsewhere(thread, event->cpu))
        return;
    if (thread->now.state != RUNNING) /* we did not see its wait end, and it has run since */
        write_state(sched, &thread->now);
    bool is_overtaken = is_sleep(state) && thread->last_woken.is_set &&
                        event->ts - thread->last_woken.ts <= LONGEST_OVERTAKING_NS;
    forget_wakeups(thread);
    thread->is_overtaken = is_overtaken;
    write_state(sched, &thread->slept);
    enter_state(sched, owner, state, event->ts, TD_NULL);
    td_turns_leave(sched->turns, owner, event->ts);
    note_death(owner, state, event->ts);
}

static void write_slice(struct td_sched *sched, struct cpu *cpu)
{
    if (cpu->thread)
        td_writer_add(&sched->trace->writer, sched_slice_table(), &cpu->slice);
    cpu->thread = NULL;
}

/* The CPU's thread left it at some time before `ts`, so neither of its rows gets an end. */
static void lose_track(struct td_sched *sched, struct cpu *cpu, int64_t ts)
{
    struct thread *thread = state_for(sched, cpu->thread);
    if (thread->now.state == RUNNING && thread->now.cpu == cpu->slice.cpu) {
        write_state(sched, &thread->now);
        td_turns_lose(sched->turns, cpu->thread);
        forget_wakeups(thread); /* they may have come while the thread still ran */
    }
    int64_t unknown = td_suspends_awake(&sched->suspends, cpu->slice.ts, ts);
    td_trace_count(sched->trace, TD_Q_UNCOUNTED_TIME, "lost switch", (uint64_t)MAX(unknown, 0));
    write_slice(sched, cpu);
}

/* Whether the open row of the CPU's thread began with its slice. Lost events can part them. */
static bool is_also_state(struct td_sched *sched, const struct cpu *cpu)
{
    const struct thread_state_row *row = &state_for(sched, cpu->thread)->now;
    return row->state == RUNNING && row->cpu == cpu->slice.cpu && row->ts == cpu->slice.ts &&
           row->itid == cpu->slice.itid;
}

static void end_slice(struct td_sched *sched, struct cpu *cpu, int64_t ts, enum state state)
{
    cpu->slice.dur = td_suspends_awake(&sched->suspends, cpu->slice.ts, ts);
    cpu->slice.end_state = state;
    if (is_also_state(sched, cpu)) {
        cpu->slice.end_state += STANDS_FOR_STATE;
        state_for(sched, cpu->thread)->is_in_slice = true;
    }
    td_by_task_add_time(sched->trace, cpu->thread, TD_TIME_CPU, cpu->slice.dur);
    write_slice(sched, cpu);
}

const struct td_thread *td_sched_running(const struct td_sched *sched, uint32_t cpu)
{
    return cpu < sched->cpus.count ? sched->cpus.items[cpu].thread : NULL;
}

void td_sched_survey_switch(struct td_sched *sched, const struct td_event *event,
                            struct td_thread *prev, const struct td_thread *next)
{
    struct cpu *cpu = &TD_VEC_AT(sched->trace->heap, &sched->cpus, event->cpu);
    if (cpu->thread && cpu->thread != prev)
        lose_track(sched, cpu, event->ts);
    cpu->thread = next;
    cpu->slice.cpu = event->cpu;
    if (prev && prev->tid && !runs_elsewhere(state_for(sched, prev), event->cpu)) {
        state_for(sched, prev)->now.state = NO_STATE;
        note_death(prev, state_of(event->context_switch.prev_state), event->ts);
    }
    if (next->tid) {
        struct thread_state_row *now = &state_for(sched, next)->now;
        now->state = RUNNING;
        now->cpu = event->cpu;
    }
}

void td_sched_switch(struct td_sched *sched, const struct td_event *event, struct td_thread *prev,
                     struct td_thread *next)
{
    struct cpu *cpu = &TD_VEC_AT(sched->trace->heap, &sched->cpus, event->cpu);
    enum state state = state_of(event->context_switch.prev_state);
    bool leaves_thread = prev && prev->tid;
    sched->switches++;
    if (state == UNKNOWN && leaves_thread) {
        td_trace_count(sched->trace, TD_Q_BAD_VALUES, "prev_state", 1);
        td_by_task_note_gap(sched->trace, TD_TIME_RUNNABLE);
        td_by_task_note_gap(sched->trace, TD_TIME_BLOCKED);
    }
    if (prev && cpu->thread == prev) {
        end_slice(sched, cpu, event->ts, state);
    } else if (cpu->thread) {
        td_trace_count(sched->trace, TD_Q_UNMATCHED_SLICES, "sched_switch", 1);
        lose_track(sched, cpu, event->ts);
    }

    /* HongMeng's priorities are signed 16-bit numbers, which some captures print unsigned. */
    int64_t priority = (int16_t)event->context_switch.next_priority;
    *cpu = (struct cpu){{event->ts, TD_NULL, event->cpu, next->itid, TD_NULL, priority}, next};
    if (leaves_thread)
        switch_out(sched, event, prev, state);
    if (next->tid)
        switch_in(sched, event, next);
}

/* An interrupt that was open at the CPU's last switch has only lost its exit. */
static const struct td_slice *interrupt_on(const struct td_sched *sched, uint32_t cpu)
{
    const struct td_slice *open = td_irqs_innermost(sched->irqs, cpu);
    bool is_stale = open && cpu < sched->cpus.count && open->ts < sched->cpus.items[cpu].slice.ts;
    return is_stale ? NULL : open;
}

/* HongMeng's idle threads are 0 in a switch, but emit events under ids of their own. */
static bool is_idle(const struct td_thread *thread)
{
    return !thread->tid || td_bytes_starts(thread->name, "tppmgr-idle-");
}

void td_sched_wakeup(struct td_sched *sched, const struct td_event *event,
                     const struct td_thread *waker, const struct td_thread *woken)
{
    /* Neither idle nor a sleeping thread wakes anything by itself. */
    const struct td_slice *interrupt = interrupt_on(sched, event->cpu);
    bool is_marked = interrupt || event->in_interrupt;
    bool in_interrupt = is_marked || (waker && (is_idle(waker) || waker == woken));
    sched->has_wakeups_by_interrupts |= is_marked;
    TD_ADD_ROW(sched->trace, wakeup, .ts = event->ts, .itid = woken->itid,
               .waker_itid = waker ? waker->itid : TD_NULL,
               .name = (event->kind == TD_EV_WAKING) + 2 * in_interrupt,
               .target_cpu = event->task.target_cpu);

    struct thread *thread = state_for(sched, woken);
    struct moment *first = event->kind == TD_EV_WAKING ? &thread->waking : &thread->wakeup;
    /* sched_waking is always the waker's own. sched_wakeup may come from the woken thread's CPU. */
    bool tells_waker = !first->is_set && !thread->waking.is_set;
    if (tells_waker && in_interrupt)
        td_turns_wake_by_interrupt(sched->turns, woken, interrupt ? interrupt->name : TD_NO_BYTES);
    else if (tells_waker && waker)
        td_turns_wake(sched->turns, woken, waker, event->ts);
    thread->last_woken = (struct moment){true, event->ts};
    if (!first->is_set)
        *first = thread->last_woken;
    sched->has_wakeups |= event->kind != TD_EV_WAKEUP_NEW; /* which ends no sleep */
}

static struct thread_state_row *sleep_without_reason(struct thread *thread)
{
    struct thread_state_row *row = is_sleep(thread->now.state) ? &thread->now : &thread->slept;
    return awaits_reason(row) ? row : NULL;
}

void td_sched_blocked(struct td_sched *sched, const struct td_thread *owner, bool io_wait,
                      struct td_bytes function)
{
    struct thread_state_row *row = owner ? sleep_without_reason(state_for(sched, owner)) : NULL;
    if (!row) {
        td_trace_count(sched->trace, TD_Q_UNMATCHED_SLICES, "sched_blocked_reason", 1);
        return;
    }
    if (row->state == BLOCKED)
        row->state = io_wait ? BLOCKED_IO : BLOCKED_NOT_IO;
    else if (row->state == KILLABLE)
        row->state = io_wait ? KILLABLE_IO : KILLABLE_NOT_IO;
    if (part_of(row->state) == TD_PART_IO && row != &state_for(sched, owner)->now)
        td_turns_flag_io(sched->turns, owner);
    row->blocked_function = function;
    row->io_wait = io_wait;
}

void td_sched_suspend(struct td_sched *sched, const struct td_event *event)
{
    td_suspends_apply(&sched->suspends, sched->trace, event);
    td_turns_note_suspend(sched->turns, sched->suspends.last_end);
}

void td_sched_loss(struct td_sched *sched, const struct td_event *event)
{
    struct cpu *cpu = &TD_VEC_AT(sched->trace->heap, &sched->cpus, event->cpu);
    if (cpu->thread)
        lose_track(sched, cpu, event->ts);
    sched->last_loss = (struct moment){true, event->ts};
    td_turns_note_loss(sched->turns, event->ts);
    td_suspends_abandon(&sched->suspends);
}

void td_sched_finish(struct td_sched *sched)
{
    struct td_trace *trace = sched->trace;
    TD_VEC_EACH(cpu, &sched->cpus)
        write_slice(sched, cpu);
    TD_VEC_EACH(thread, &sched->threads) {
        write_state(sched, &thread->slept);
        write_state(sched, &thread->now);
    }
    td_trace_count(trace, TD_Q_UNCOUNTED_TIME, "suspend",
                   (uint64_t)td_suspends_until(&sched->suspends, INT64_MAX));
    td_by_wait_note_scheduler(trace, sched->switches, sched->has_wakeups_by_interrupts);
    if (!sched->has_wakeups) {
        td_by_task_note_gap(trace, TD_TIME_RUNNABLE);
        td_trace_count(trace, TD_Q_UNMATCHED_SLICES, "sleep without wake-up",
                       sched->sleeps_without_wakeup);
    }
}
