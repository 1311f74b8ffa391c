#include "codec/model/turns.h"

#include "codec/core/bisect.h"
#include "codec/metrics/by_slice.h"

#include <glib.h>

/* A full list of turns doubles or forgets its older half. It doubles for an open slice or a kept
 * thread, and a little in case the thread turns out to be in a start-up. */
enum {
    FIRST_TURNS = 16,
    SPARE_TURNS = 32,
    SPARE_TURNS_OF_MAIN_THREAD = 4096,
    SPARE_NS_OF_MAIN_THREAD = 2000 * 1000 * 1000,
    SPARE_TURNS_IN_ALL = 1 << 17,
    MOST_TURNS = 1 << 17,
    MOST_TURNS_IN_ALL = 1 << 20,
};

enum {
    /* Each slice visits its turns, so absurd nesting would take quadratic time. */
    VISITS_PER_TURN = 256,
    /* A shorter wait is not worth finding its waker's slice and origin. */
    SHORTEST_FOLLOWED_NS = 50 * 1000,
    RECENT_SLICES = 8,
};

/*  ran_from ---running--- left ---part--- woken ---runnable--- resumed
 *
 * Whatever is unknown has no length. */
struct turn {
    int64_t ran_from, left, woken, resumed;
    struct td_waker waker, origin;
    enum td_wait_part part;
};

struct ended_slice {
    int64_t ts, end_ts;
    uint16_t name;
};

struct thread {
    TD_VEC(struct turn) turns;
    size_t room;
    bool is_running, is_waiting; /* neither if its state is unknown */
    bool is_kept;
    int64_t running_since;

    /* Of its wait, until it resumes. A wake-up that wrote to the turn would miss the cache. */
    int64_t left;
    struct td_waker waker, origin;

    /* The latest that no longer one has followed, so from long and old to short and new. */
    struct ended_slice recent[RECENT_SLICES];
    size_t recent_count;
};

struct td_turns {
    struct td_trace *trace;
    struct td_slices *slices;
    TD_VEC(struct thread) threads; /* by index */
    size_t room;                   /* of all threads */
    size_t visits_left;
    int64_t last_gap, last_suspend; /* their ends; a suspend is a gap too */
    struct td_split scratch;
};

/* Good until the next call for another thread. */
static inline struct thread *state_of(struct td_turns *turns, const struct td_thread *thread)
{
    return &TD_VEC_AT(turns->trace->heap, &turns->threads, thread->index);
}

static struct turn *last_turn(const struct thread *thread)
{
    return &thread->turns.items[thread->turns.count - 1];
}

static bool may_grow(struct td_turns *turns, const struct td_thread *owner,
                     const struct thread *thread)
{
    int64_t first_to_stay = thread->turns.items[thread->room / 2].ran_from;
    bool may_be_starting =
        owner->led && last_turn(thread)->left - first_to_stay < SPARE_NS_OF_MAIN_THREAD;
    if (thread->room < (may_be_starting ? SPARE_TURNS_OF_MAIN_THREAD : SPARE_TURNS) &&
        turns->room < SPARE_TURNS_IN_ALL)
        return true;
    if (thread->room == MOST_TURNS || turns->room >= MOST_TURNS_IN_ALL)
        return false;
    return thread->is_kept || td_slices_open_at(turns->slices, owner, first_to_stay);
}

static void make_room(struct td_turns *turns, const struct td_thread *owner, struct thread *thread)
{
    if (!thread->room || may_grow(turns, owner, thread)) {
        size_t more = MAX(thread->room, FIRST_TURNS);
        thread->room += more;
        turns->room += more;
        TD_VEC_RESERVE(turns->trace->heap, &thread->turns, thread->room);
        return;
    }
    thread->turns.count /= 2;
    memcpy(thread->turns.items, thread->turns.items + thread->turns.count,
           thread->turns.count * sizeof(struct turn));
}

static int64_t running_since(const struct td_turns *turns, const struct thread *thread, int64_t ts)
{
    return thread->is_running ? MIN(MAX(thread->running_since, turns->last_suspend), ts) : ts;
}

static void add_turn(struct td_turns *turns, const struct td_thread *owner, struct thread *thread,
                     int64_t ts)
{
    if (thread->turns.count == thread->room)
        make_room(turns, owner, thread);
    thread->turns.items[thread->turns.count++] =
        (struct turn){.ran_from = running_since(turns, thread, ts),
                      .left = ts,
                      .woken = ts,
                      .resumed = ts,
                      .part = TD_PART_NOT_RECORDED};
    thread->left = ts;
    thread->waker = (struct td_waker){.kind = TD_WAKER_UNSEEN};
    thread->origin = (struct td_waker){0};
    turns->visits_left += VISITS_PER_TURN;
}

void td_turns_leave(struct td_turns *turns, const struct td_thread *thread, int64_t ts)
{
    struct thread *state = state_of(turns, thread);
    add_turn(turns, thread, state, ts);
    state->is_running = false;
    state->is_waiting = true;
}

void td_turns_resume(struct td_turns *turns, const struct td_thread *thread, enum td_wait_part part,
                     int64_t woken, int64_t ts)
{
    struct thread *state = state_of(turns, thread);
    if (!state->is_waiting)
        add_turn(turns, thread, state, woken);
    struct turn *turn = last_turn(state);
    turn->waker = state->waker;
    turn->origin = state->origin;
    turn->part = state->left < turns->last_gap ? TD_PART_NOT_RECORDED : part;
    turn->woken = woken < turns->last_gap ? ts : MAX(woken, state->left);
    turn->resumed = state->running_since = ts;
    state->is_running = true;
    state->is_waiting = false;
}

void td_turns_flag_io(struct td_turns *turns, const struct td_thread *thread)
{
    const struct thread *state = state_of(turns, thread);
    if (state->turns.count && last_turn(state)->part == TD_PART_BLOCKED)
        last_turn(state)->part = TD_PART_IO;
}

void td_turns_lose(struct td_turns *turns, const struct td_thread *thread)
{
    struct thread *state = state_of(turns, thread);
    state->is_running = state->is_waiting = false;
}

void td_turns_note_loss(struct td_turns *turns, int64_t ts)
{
    turns->last_gap = MAX(turns->last_gap, ts);
}

void td_turns_note_suspend(struct td_turns *turns, int64_t ts)
{
    turns->last_suspend = ts;
    td_turns_note_loss(turns, ts);
}

void td_turns_keep(struct td_turns *turns, const struct td_thread *thread)
{
    state_of(turns, thread)->is_kept = true;
}

static int64_t overlap(int64_t begin, int64_t end, int64_t from, int64_t to)
{
    return MAX(MIN(end, to) - MAX(begin, from), 0);
}

static bool covers_half(int64_t begin, int64_t end, int64_t from, int64_t to)
{
    return overlap(begin, end, from, to) > (to - from) / 2;
}

/* How many of the thread's turns began before `ts`. */
static size_t turns_before(const struct thread *thread, int64_t ts)
{
    /* Back from the end in growing steps, since most times are recent and old turns are not cached.
     */
    size_t high = thread->turns.count, step = 1;
    for (; step <= high && thread->turns.items[high - step].ran_from >= ts; step *= 2)
        high -= step;
    size_t low = step <= high ? high - step + 1 : 0;
    return low + TD_BISECT(i, high - low, thread->turns.items[low + i].ran_from < ts);
}

static bool has_waker(enum td_wait_part part)
{
    return part == TD_PART_SLEEPING || part == TD_PART_BLOCKED;
}

/* What the thread itself waited for during more than half of this time, followed to its end. */
static struct td_waker origin_of(const struct thread *thread, int64_t from, int64_t to)
{
    size_t count = turns_before(thread, from + (to - from) / 2 + 1);
    const struct turn *turn = count ? &thread->turns.items[count - 1] : NULL;
    if (turn && covers_half(turn->woken, turn->resumed, from, to))
        return (struct td_waker){.kind = TD_WAKER_CPU};
    if (!turn || !covers_half(turn->left, turn->woken, from, to))
        return (struct td_waker){0};
    if (has_waker(turn->part) && turn->waker.kind != TD_WAKER_UNSEEN)
        return turn->origin.kind ? turn->origin : turn->waker;
    return (struct td_waker){.kind = turn->part == TD_PART_IO         ? TD_WAKER_IO
                                     : turn->part == TD_PART_RUNNABLE ? TD_WAKER_CPU
                                                                      : TD_WAKER_NONE};
}

/* The thread's innermost slice that covers more than half of this time. It may have ended: threads
 * tend to finish their work, and then say so. */
static uint16_t slice_during(struct td_turns *turns, const struct td_thread *owner,
                             const struct thread *thread, int64_t from, int64_t to)
{
    for (size_t i = thread->recent_count; i && thread->recent[i - 1].end_ts > from; i--)
        if (covers_half(thread->recent[i - 1].ts, thread->recent[i - 1].end_ts, from, to))
            return thread->recent[i - 1].name;
    const struct td_slice *open = td_slices_open_at(turns->slices, owner, from + (to - from) / 2);
    return open ? td_by_slice_number(turns->trace, open->name) : 0;
}

static struct td_wait wait_for(struct td_turns *turns, const struct td_thread *owner,
                               enum td_waker_kind kind, int64_t from, int64_t to)
{
    struct td_wait wait = {.waker = {.thread = owner->index, .kind = kind}};
    if (to - from < SHORTEST_FOLLOWED_NS)
        return wait;
    const struct thread *thread = state_of(turns, owner);
    wait.waker.slice = slice_during(turns, owner, thread, from, to);
    wait.origin = origin_of(thread, from, to);
    return wait;
}

void td_turns_wake(struct td_turns *turns, const struct td_thread *thread,
                   const struct td_thread *waker, int64_t ts)
{
    struct thread *state = state_of(turns, thread);
    if (!state->is_waiting)
        return;
    struct td_wait wait = wait_for(turns, waker, TD_WAKER_THREAD, state->left, ts);
    state = state_of(turns, thread); /* a new waker may have moved it */
    state->waker = wait.waker;
    state->origin = wait.origin;
}

void td_turns_wake_by_interrupt(struct td_turns *turns, const struct td_thread *thread,
                                struct td_bytes interrupt)
{
    struct thread *state = state_of(turns, thread);
    if (!state->is_waiting)
        return;
    uint16_t name = interrupt.size ? td_by_slice_number(turns->trace, interrupt) : 0;
    state->waker = (struct td_waker){.slice = name, .kind = TD_WAKER_INTERRUPT};
    state->origin = (struct td_waker){0};
}

struct td_wait td_turns_reply(struct td_turns *turns, const struct td_thread *server, int64_t from,
                              int64_t ts)
{
    return wait_for(turns, server, TD_WAKER_BINDER, from, ts);
}

/* The caller may have been preempted since it woke. */
void td_turns_take_reply(struct td_turns *turns, const struct td_thread *caller,
                         const struct td_wait *reply, int64_t sent_ts)
{
    const struct thread *thread = state_of(turns, caller);
    size_t count = turns_before(thread, sent_ts);
    struct turn *turn = count ? &thread->turns.items[count - 1] : NULL;
    if (turn && turn->left <= sent_ts && sent_ts <= turn->woken) {
        turn->waker = reply->waker;
        turn->origin = reply->origin;
    }
}

static void split_turn(struct td_heap *heap, const struct turn *turn, int64_t from, int64_t to,
                       struct td_split *split)
{
    split->parts[TD_PART_RUNNING] += overlap(turn->ran_from, turn->left, from, to);
    split->parts[TD_PART_RUNNABLE] += overlap(turn->woken, turn->resumed, from, to);
    int64_t waited = overlap(turn->left, turn->woken, from, to);
    if (!waited || turn->part == TD_PART_NOT_RECORDED)
        return;
    split->parts[turn->part] += waited;
    if (has_waker(turn->part))
        TD_VEC_PUSH(heap, &split->waits) = (struct td_wait){turn->waker, turn->origin, waited};
}

void td_turns_split(struct td_turns *turns, const struct td_thread *thread, int64_t from,
                    int64_t to, struct td_split *split)
{
    if (to <= from)
        return;
    const struct thread *state = state_of(turns, thread);
    split->dur += to - from;
    split->parts[TD_PART_RUNNING] += to - MAX(running_since(turns, state, to), from);
    for (size_t i = turns_before(state, to);
         i && state->turns.items[i - 1].resumed > from && turns->visits_left;
         i--, turns->visits_left--)
        split_turn(turns->trace->heap, &state->turns.items[i - 1], from, to, split);
}

void td_span_split(struct td_turns *turns, struct td_span span, int64_t from,
                   struct td_split *split)
{
    int64_t gpu_wait = CLAMP(span.end_ts - from, 0, span.gpu_wait);
    td_turns_split(turns, span.thread, from, span.end_ts - span.gpu_wait, split);
    split->dur += gpu_wait;
    split->parts[TD_PART_GPU] += gpu_wait;
}

/* A slice hides the shorter ones before it, except one inside it that is most of it. */
static void remember(struct thread *thread, struct ended_slice slice)
{
    struct ended_slice most = {0};
    while (thread->recent_count) {
        struct ended_slice last = thread->recent[thread->recent_count - 1];
        if (last.end_ts - last.ts > slice.end_ts - slice.ts)
            break;
        if (!most.name && last.ts >= slice.ts &&
            covers_half(last.ts, last.end_ts, slice.ts, slice.end_ts))
            most = last;
        thread->recent_count--;
    }
    size_t added = most.name ? 2 : 1;
    if (thread->recent_count + added > RECENT_SLICES) {
        thread->recent_count -= added;
        memmove(thread->recent, thread->recent + added, thread->recent_count * sizeof slice);
    }
    thread->recent[thread->recent_count++] = slice;
    if (most.name)
        thread->recent[thread->recent_count++] = most;
}

static void on_slice_end(void *observer, const struct td_slice *slice, uint16_t name,
                         int64_t end_ts)
{
    struct td_turns *turns = observer;
    if (end_ts - slice->ts > SHORTEST_FOLLOWED_NS / 2)
        remember(state_of(turns, slice->thread), (struct ended_slice){slice->ts, end_ts, name});
    td_split_clear(&turns->scratch);
    td_turns_split(turns, slice->thread, slice->ts, end_ts, &turns->scratch);
    td_by_wait_add_slice(turns->trace, name, slice->thread, &turns->scratch);
}

struct td_turns *td_turns_new(struct td_trace *trace, struct td_slices *slices)
{
    struct td_turns *turns = TD_ARENA_NEW(&trace->arena, struct td_turns);
    turns->trace = trace;
    turns->slices = slices;
    td_slices_observe(slices, on_slice_end, turns);
    return turns;
}
