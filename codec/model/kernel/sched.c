#include "codec/model/kernel/sched.h"

#include "codec/metrics/by_task.h"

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
    X(TEXT, blocked_function)
TD_TABLE(thread_state, TD_BLOCKS, THREAD_STATE_COLUMNS);

#define WAKEUP_COLUMNS(X) \
    X(I64, ts)            \
    X(I64, itid)          \
    X(I64, waker_itid)    \
    X(I16, name)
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

/* The first row whose bits are all set in prev_state names it. */
static const struct {
    int64_t bits;
    enum state state;
} state_bits[] = {
    {0x01, SLEEPING}, {0x402, IDLE},      {0x82, KILLABLE},   {0x102, KILLABLE}, {0x02, BLOCKED},
    {0x04, STOPPED},  {0x08, TRACED},     {0x10, DEAD},       {0x20, ZOMBIE},    {0x40, PARKED},
    {0x80, IDLE},     {0x100, PREEMPTED}, {0x800, PREEMPTED},
};

struct thread {
    struct thread_state_row now; /* the open row, unless its state is NO_STATE */

    /* The last blocked row, closed but not written: its reason can still come. */
    struct thread_state_row blocked;
    bool woken;
    int64_t woken_ts;
};

struct cpu {
    struct sched_slice_row slice;   /* open */
    const struct td_thread *thread; /* NULL if there is no slice */
};

struct td_sched {
    struct td_trace *trace;
    TD_VEC(struct thread) threads; /* by index */
    TD_VEC(struct cpu) cpus;
};

struct td_sched *td_sched_new(struct td_trace *trace)
{
    struct td_sched *sched = TD_ARENA_NEW(&trace->arena, struct td_sched);
    sched->trace = trace;
    return sched;
}

static enum state state_of(int64_t prev_state)
{
    for (size_t i = 0; prev_state && i < G_N_ELEMENTS(state_bits); i++)
        if ((prev_state & state_bits[i].bits) == state_bits[i].bits)
            return state_bits[i].state;
    return prev_state ? UNKNOWN : RUNNABLE;
}

static bool awaits_reason(const struct thread_state_row *row)
{
    return row->state == BLOCKED || row->state == KILLABLE;
}

static struct thread *state_for(struct td_sched *sched, const struct td_thread *thread)
{
    return &TD_VEC_AT(sched->trace->heap, &sched->threads, thread->index);
}

static void write_state(struct td_sched *sched, struct thread_state_row *row)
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
    thread->now.dur = ts - thread->now.ts;
    count_wait(sched, owner, &thread->now);
    if (awaits_reason(&thread->now)) {
        write_state(sched, &thread->blocked);
        thread->blocked = thread->now;
    } else {
        write_state(sched, &thread->now);
    }
    thread->now = (struct thread_state_row){ts, TD_NULL, owner->itid, state, cpu, TD_NO_BYTES};
}

/* A wake-up counts only once a switch confirms it, and not if the thread was running anyway. */
static void apply_wakeup(struct td_sched *sched, const struct td_thread *owner)
{
    struct thread *thread = state_for(sched, owner);
    if (thread->woken && thread->now.state != RUNNING)
        enter_state(sched, owner, RUNNABLE, thread->woken_ts, TD_NULL);
    thread->woken = false;
}

static void switch_out(struct td_sched *sched, const struct td_event *event,
                       struct td_thread *owner, enum state state)
{
    struct thread *thread = state_for(sched, owner);
    /* Its switch-in on another CPU, at the same instant or after lost events, came first. */
    if (thread->now.state == RUNNING && thread->now.cpu != event->cpu)
        return;
    apply_wakeup(sched, owner);
    enter_state(sched, owner, state, event->ts, TD_NULL);
    write_state(sched, &thread->blocked);
    if (state == DEAD || state == ZOMBIE) {
        owner->gone = true;
        if (owner->end_ts == TD_NULL)
            owner->end_ts = event->ts;
    }
}

/* The CPU's thread left it without our seeing when, so its Running row gets no end. */
static void lose_track(struct td_sched *sched, const struct cpu *cpu)
{
    struct thread *thread = state_for(sched, cpu->thread);
    if (thread->now.state == RUNNING && thread->now.cpu == cpu->slice.cpu) {
        write_state(sched, &thread->now);
        thread->woken = false; /* it may have come while the thread still ran */
    }
}

static void write_slice(struct td_sched *sched, struct cpu *cpu)
{
    if (cpu->thread)
        td_writer_add(&sched->trace->writer, sched_slice_table(), &cpu->slice);
    cpu->thread = NULL;
}

void td_sched_switch(struct td_sched *sched, const struct td_event *event, struct td_thread *prev,
                     struct td_thread *next)
{
    struct cpu *cpu = &TD_VEC_AT(sched->trace->heap, &sched->cpus, event->cpu);
    enum state state = state_of(event->context_switch.prev_state);
    if (cpu->thread && cpu->thread != prev) {
        td_trace_count(sched->trace, TD_Q_UNMATCHED_SLICES, "sched_switch", 1);
        lose_track(sched, cpu);
    }
    cpu->slice.dur = event->ts - cpu->slice.ts;
    cpu->slice.end_state = state;
    if (cpu->thread)
        td_by_task_add_time(sched->trace, cpu->thread, TD_TIME_CPU, cpu->slice.dur);
    write_slice(sched, cpu);

    /* HongMeng's priorities are signed 16-bit numbers, which some captures print unsigned. */
    int64_t priority = (int16_t)event->context_switch.next_priority;
    *cpu = (struct cpu){{event->ts, TD_NULL, event->cpu, next->itid, TD_NULL, priority}, next};
    if (prev->tid)
        switch_out(sched, event, prev, state);
    if (next->tid) {
        apply_wakeup(sched, next);
        enter_state(sched, next, RUNNING, event->ts, event->cpu);
    }
}

void td_sched_wakeup(struct td_sched *sched, const struct td_event *event,
                     const struct td_thread *waker, const struct td_thread *woken)
{
    TD_ADD_ROW(sched->trace, wakeup, .ts = event->ts, .itid = woken->itid,
               .waker_itid = waker->itid, .name = event->kind == TD_EV_WAKING);

    struct thread *thread = state_for(sched, woken);
    if (event->kind != TD_EV_WAKING && !thread->woken) {
        thread->woken = true;
        thread->woken_ts = event->ts;
    }
}

void td_sched_blocked(struct td_sched *sched, const struct td_thread *owner, bool io_wait,
                      struct td_bytes function)
{
    struct thread *thread = state_for(sched, owner);
    struct thread_state_row *row = awaits_reason(&thread->now) ? &thread->now : &thread->blocked;
    if (!awaits_reason(row))
        return;
    if (row->state == BLOCKED)
        row->state = io_wait ? BLOCKED_IO : BLOCKED_NOT_IO;
    else
        row->state = io_wait ? KILLABLE_IO : KILLABLE_NOT_IO;
    row->blocked_function = function;
}

void td_sched_loss(struct td_sched *sched, uint32_t cpu_number)
{
    struct cpu *cpu = &TD_VEC_AT(sched->trace->heap, &sched->cpus, cpu_number);
    if (cpu->thread)
        lose_track(sched, cpu);
    write_slice(sched, cpu);
}

void td_sched_finish(struct td_sched *sched)
{
    TD_VEC_EACH(cpu, &sched->cpus)
        write_slice(sched, cpu);
    TD_VEC_EACH(thread, &sched->threads) {
        write_state(sched, &thread->blocked);
        write_state(sched, &thread->now);
    }
}
