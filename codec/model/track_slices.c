#include "codec/model/track_slices.h"

#include <glib.h>

enum {
    SLICES_PER_CHECK = 4096,
};

struct unpaired {
    struct td_track_event *begin; /* NULL once it has ended, before one that began later */
    size_t same_name;             /* 1 + the place of the next below it with its name; or 0 */
};

struct enclosing {
    struct td_slice slice;
    bool has_ended;
    int64_t reach;   /* its end, or where it was given up */
    int64_t covered; /* how far its children have got */
};

struct td_track_slices {
    struct td_trace *trace;
    const struct td_dict *texts;

    /* Nothing observes these slices, so their waits are "not recorded": the scheduler's turns are
     * forgotten by the time that they are written. */
    struct td_slices *slices;
    uint64_t written;

    TD_VEC(struct unpaired) unpaired;
    TD_VEC(size_t) innermost; /* by name: 1 + its place in `unpaired`, or 0 */
    TD_VEC(uint32_t) depths;  /* by event: how many begins were open */
    TD_VEC(struct enclosing) enclosing;

    /* Of the track at hand. */
    const struct td_thread *thread;
    int64_t cookie;
    bool nests_by_order; /* it has only begins and ends, which pair as brackets do */
};

struct td_track_slices *td_track_slices_new(struct td_trace *trace, const struct td_dict *texts)
{
    struct td_track_slices *writer = TD_ARENA_NEW(&trace->arena, struct td_track_slices);
    writer->trace = trace;
    writer->texts = texts;
    writer->slices = td_slices_new(trace);
    return writer;
}

static enum td_category category_of(const struct td_track_slices *writer,
                                    const struct td_track_event *event)
{
    if (!writer->thread)
        return TD_SLICE_ASYNC;
    if (event->category)
        return event->category;
    return event->kind == TD_TRACK_INSTANT ? TD_SLICE_INSTANT : TD_SLICE_MARKER;
}

static size_t *innermost_named(struct td_track_slices *writer, uint32_t name)
{
    return &TD_VEC_AT(writer->trace->heap, &writer->innermost, name);
}

static void push_begin(struct td_track_slices *writer, struct td_track_event *begin)
{
    size_t *innermost = innermost_named(writer, begin->name);
    TD_VEC_PUSH(writer->trace->heap, &writer->unpaired) = (struct unpaired){begin, *innermost};
    *innermost = writer->unpaired.count;
}

/* `place` counts from 1, and is the innermost of its name. */
static void close_begin(struct td_track_slices *writer, size_t place, int64_t end_ts,
                        bool has_ended)
{
    struct unpaired *open = &writer->unpaired.items[place - 1];
    *innermost_named(writer, open->begin->name) = open->same_name;
    open->begin->end_ts = end_ts;
    open->begin->has_ended = has_ended;
    open->begin = NULL;
    writer->nests_by_order &= place == writer->unpaired.count;
    while (writer->unpaired.count && !writer->unpaired.items[writer->unpaired.count - 1].begin)
        writer->unpaired.count--;
}

static void give_up(struct td_track_slices *writer, int64_t ts)
{
    while (writer->unpaired.count)
        close_begin(writer, writer->unpaired.count, ts, false);
}

/* Gives each begin its end, and each event its depth. It can be repeated with more events. */
static void pair(struct td_track_slices *writer, struct td_track_event *events, size_t count)
{
    writer->nests_by_order = true;
    writer->depths.count = 0;
    for (struct td_track_event *event = events; event < events + count; event++) {
        size_t depth = writer->unpaired.count;
        TD_VEC_PUSH(writer->trace->heap, &writer->depths) = (uint32_t)depth;
        if (event->kind == TD_TRACK_BEGIN) {
            push_begin(writer, event);
        } else if (event->kind == TD_TRACK_END) {
            size_t place = event->name ? *innermost_named(writer, event->name) : depth;
            event->has_ended = place;
            if (place)
                close_begin(writer, place, event->ts, true);
        } else if (event->kind == TD_TRACK_LOSS) {
            give_up(writer, event->ts);
        } else if (event->kind == TD_TRACK_COMPLETE) {
            writer->nests_by_order = false;
        }
    }
    give_up(writer, TD_MAX_TIME);
}

size_t td_track_slices_closed(struct td_track_slices *writer, struct td_track_event *events,
                              size_t count, int64_t ts)
{
    pair(writer, events, count);
    size_t closed = 0;
    int64_t reach = 0;
    for (size_t i = 0; i < count && reach < ts; i++) {
        reach = MAX(reach, events[i].end_ts);
        if (reach < ts && (i + 1 == count || reach < events[i + 1].ts))
            closed = i + 1;
    }
    return closed;
}

static int outermost_first(const void *left, const void *right)
{
    const struct td_track_event *a = left, *b = right;
    if (a->ts != b->ts)
        return TD_COMPARE(a->ts, b->ts);
    return a->end_ts != b->end_ts ? TD_COMPARE(b->end_ts, a->end_ts)
                                  : TD_COMPARE(a->order, b->order);
}

static struct enclosing *top_of(const struct td_track_slices *writer)
{
    return writer->enclosing.count ? &writer->enclosing.items[writer->enclosing.count - 1] : NULL;
}

static void write_top(struct td_track_slices *writer)
{
    const struct enclosing *top = &writer->enclosing.items[--writer->enclosing.count];
    td_slices_write(writer->slices, &top->slice, top->has_ended ? top->reach : TD_NULL);
}

static bool is_inside_top(const struct td_track_slices *writer, const struct td_track_event *event,
                          size_t depth)
{
    const struct enclosing *top = top_of(writer);
    if (writer->nests_by_order)
        return writer->enclosing.count <= depth;
    return event->ts < top->reach && (event->end_ts <= top->reach || !event->has_ended);
}

/* No moment is the self time of two slices: from `ts` to `until` it is the newer one's. */
static void cover(struct enclosing *older, int64_t ts, int64_t until)
{
    until = MIN(until, older->reach);
    older->slice.self_dur -= MAX(until - MAX(ts, older->covered), 0);
    older->covered = MAX(older->covered, until);
}

/* Writes the slices that do not enclose this one. */
static void leave_others(struct td_track_slices *writer, const struct td_track_event *event,
                         size_t depth)
{
    while (writer->enclosing.count && !is_inside_top(writer, event, depth)) {
        struct enclosing *top = top_of(writer);
        if (event->ts < top->reach && top->has_ended && writer->thread)
            td_trace_count(writer->trace, TD_Q_UNMATCHED_SLICES, "marker that outlasts its parent",
                           1);
        cover(top, event->ts, event->end_ts);
        write_top(writer);
    }
}

static struct td_bytes text_of(const struct td_track_slices *writer, uint32_t text)
{
    return td_dict_key(td_dict_at(writer->texts, text));
}

static void enter(struct td_track_slices *writer, const struct td_track_event *event)
{
    const struct td_tasks *tasks = writer->trace->tasks;
    struct enclosing *parent = top_of(writer);
    int64_t reach = parent ? MIN(event->end_ts, parent->reach) : event->end_ts;
    struct td_slice slice = {
        .ts = event->ts,
        .category = category_of(writer, event),
        .depth = (int32_t)writer->enclosing.count,
        .thread = writer->thread,
        .id = td_slices_new_id(writer->slices),
        .parent_id = parent ? parent->slice.id : 0,
        .process = event->process ? td_tasks_by_index(tasks, event->process - 1)->led : NULL,
        .name = text_of(writer, event->name),
        .args = event->args ? text_of(writer, event->args) : TD_NO_BYTES,
        .cookie = writer->thread ? TD_NULL : writer->cookie,
        .call = {TD_NULL, TD_NULL, TD_NULL, TD_NULL, TD_NULL},
        .self_dur = reach - event->ts};
    if (parent)
        cover(parent, event->ts, reach);
    TD_VEC_PUSH(writer->trace->heap, &writer->enclosing) =
        (struct enclosing){slice, event->has_ended, reach, event->ts};
}

bool td_track_slices_write(struct td_track_slices *writer, const struct td_thread *thread,
                           int64_t cookie, struct td_track_event *events, size_t count,
                           struct td_error *err)
{
    writer->thread = thread;
    writer->cookie = cookie;
    pair(writer, events, count);
    if (!writer->nests_by_order)
        qsort(events, count, sizeof *events, outermost_first);
    for (const struct td_track_event *event = events; event < events + count; event++) {
        if (event->kind == TD_TRACK_END && !event->has_ended)
            td_slices_count_stray_end(writer->slices, category_of(writer, event));
        if (event->kind == TD_TRACK_END || event->kind == TD_TRACK_LOSS)
            continue;
        leave_others(writer, event, writer->depths.items[event - events]);
        enter(writer, event);
        if (++writer->written % SLICES_PER_CHECK == 0 && !td_trace_check(writer->trace, 0, err))
            return false;
    }
    while (writer->enclosing.count)
        write_top(writer);
    return true;
}
