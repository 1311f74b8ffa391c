#include "codec/model/app/vsync_clock.h"

#include <glib.h>

enum {
    MS = 1000000,
    MIN_VSYNCS = 5,            /* of fewer, every one may have been received late */
    MIN_SLEEP_NS = 10 * MS,    /* a smaller rise in `ts - now` is taken for delay */
    MIN_PAUSE_NS = 100 * MS,   /* without vsyncs: a device takes longer to suspend and resume */
    MAX_DELAY_NS = 1000 * MS,  /* a vsync further off than this is on another clock */
    MIN_RUN_AHEAD_NS = 4 * MS, /* half a frame at 120 Hz */
};

struct vsync {
    int64_t ts, now;
    int64_t least; /* `ts - now`, of this vsync and all later ones */
    uint32_t stretch;
    bool is_composed;
};

struct td_vsync_clock {
    struct td_trace *trace;
    enum td_clock clock;
    TD_VEC(struct vsync) vsyncs;
    TD_VEC(struct td_clock_offset) stretches;
};

/* The least `ts - now` of some vsyncs. Threads that receive the same one count once. */
struct floor {
    int64_t least, last_now;
    size_t count;
};

struct td_vsync_clock *td_vsync_clock_new(struct td_trace *trace, enum td_clock clock)
{
    struct td_vsync_clock *made = TD_ARENA_NEW(&trace->arena, struct td_vsync_clock);
    made->trace = trace;
    made->clock = clock;
    return made;
}

size_t td_vsync_clock_add(struct td_vsync_clock *clock, int64_t ts, int64_t now)
{
    TD_VEC_PUSH(clock->trace->heap, &clock->vsyncs) =
        (struct vsync){.ts = ts, .now = now, .least = ts - now};
    return clock->vsyncs.count - 1;
}

void td_vsync_clock_mark_composed(struct td_vsync_clock *clock, size_t index)
{
    clock->vsyncs.items[index].is_composed = true;
}

static void lower(struct floor *floor, const struct vsync *vsync)
{
    int64_t lag = vsync->ts - vsync->now;
    floor->least = floor->count ? MIN(floor->least, lag) : lag;
    floor->count += vsync->now != floor->last_now;
    floor->last_now = vsync->now;
}

static struct td_clock_offset estimate(const struct vsync *first, const struct vsync *end)
{
    struct floor all = {0}, composed = {0};
    for (const struct vsync *vsync = first; vsync < end; vsync++) {
        lower(&all, vsync);
        if (vsync->is_composed)
            lower(&composed, vsync);
    }
    /* With DVSync, applications draw ahead of time, for vsyncs that are yet to come. */
    bool runs_ahead = composed.count >= MIN_VSYNCS && composed.least - all.least > MIN_RUN_AHEAD_NS;
    int64_t least = runs_ahead ? composed.least : all.least;

    ptrdiff_t far = 0;
    for (const struct vsync *vsync = first; vsync < end; vsync++)
        far += vsync->ts - vsync->now - least > MAX_DELAY_NS;
    if (2 * far >= end - first)
        return (struct td_clock_offset){TD_OFFSET_UNKNOWN, least};
    return (struct td_clock_offset){
        all.count >= MIN_VSYNCS ? TD_OFFSET_ESTIMATED : TD_OFFSET_AT_MOST, least};
}

/* A snapshot is taken once, and so holds for only one of the stretches. */
static struct td_clock_offset prefer_snapshot(const struct td_vsync_clock *clock,
                                              struct td_clock_offset guess)
{
    const struct td_clocks *clocks = &clock->trace->clocks;
    struct td_clock_offset recorded = {TD_OFFSET_RECORDED, 0};
    if (!td_clocks_know(clocks, clock->clock) || !td_clocks_know(clocks, TD_CLOCK_MONOTONIC))
        return clock->clock == TD_CLOCK_MONOTONIC ? recorded : guess;
    recorded.ns = td_clocks_offset(clocks, TD_CLOCK_MONOTONIC);
    if (clock->clock == TD_CLOCK_MONOTONIC)
        return recorded;
    int64_t ahead = guess.ns - recorded.ns;
    bool is_after_sleep = clock->stretches.count && guess.basis == TD_OFFSET_ESTIMATED;
    bool is_stale = llabs(ahead) > MAX_DELAY_NS || (is_after_sleep && ahead >= MIN_SLEEP_NS);
    return is_stale ? guess : recorded;
}

/* A delay passes, but after a sleep no vsync ever comes as early again. */
static bool follows_sleep(const struct vsync *vsync)
{
    const struct vsync *before = vsync - 1;
    return vsync->ts - before->ts >= MIN_PAUSE_NS && vsync->least - before->least >= MIN_SLEEP_NS;
}

void td_vsync_clock_solve(struct td_vsync_clock *clock)
{
    struct vsync *vsyncs = clock->vsyncs.items;
    size_t count = clock->vsyncs.count;
    for (size_t i = count; i > 1; i--)
        vsyncs[i - 2].least = MIN(vsyncs[i - 2].least, vsyncs[i - 1].least);
    for (size_t first = 0, end = 0; first < count; first = end) {
        do
            vsyncs[end++].stretch = (uint32_t)clock->stretches.count;
        while (end < count && !follows_sleep(&vsyncs[end]));
        struct td_clock_offset offset =
            prefer_snapshot(clock, estimate(&vsyncs[first], &vsyncs[end]));
        TD_VEC_PUSH(clock->trace->heap, &clock->stretches) = offset;
    }
}

struct td_clock_offset td_vsync_clock_offset(const struct td_vsync_clock *clock, size_t index,
                                             int64_t dur)
{
    const struct vsync *vsync = &clock->vsyncs.items[index];
    struct td_clock_offset offset = clock->stretches.items[vsync->stretch];
    if (vsync->stretch + 1 == clock->stretches.count || dur == TD_NULL)
        return offset;
    /* A frame that lasted as long as the next sleep may have slept through it. */
    struct td_clock_offset next = clock->stretches.items[vsync->stretch + 1];
    int64_t sleep = next.ns - offset.ns;
    bool is_sleep =
        sleep > MAX_DELAY_NS || (sleep >= MIN_SLEEP_NS && next.basis > TD_OFFSET_AT_MOST);
    if (is_sleep && dur >= MAX(sleep, MIN_PAUSE_NS))
        offset.basis = TD_OFFSET_UNKNOWN;
    return offset;
}
