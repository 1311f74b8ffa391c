/*  application     ReceiveVsync ---------------------------|
 *                    OnVsyncEvent ----------------------|      the frame ends here
 *                                 MarshRS... [tid,n] -|
 *  render service                               ReceiveVsync ----------------------|
 *                                                 DoComposition ------------------|
 *                                                   ProcessCommandUni [tid,n] -|
 *  GPU                                                               Frame queued ------|
 *
 * Markers can refer to a frame after its end, so each thread holds on to its latest ones. A frame
 * is written once nothing holds it: no such list, no open slice, and no frame that it consumed. */
#include "codec/model/app/frames.h"

#include "base/map.h"
#include "codec/metrics/by_task.h"
#include "codec/model/app/frame_marker.h"

#include <glib.h>

#define FRAME_COLUMNS(X)    \
    X(I64, ts)              \
    X(I64, dur)             \
    X(I64, itid)            \
    X(I64, ipid)            \
    X(I64, frame_id)        \
    X(I16, kind)            \
    X(I64, vsync_id)        \
    X(I64, expected_ts)     \
    X(I64, expected_dur)    \
    X(BOOL, jank)           \
    X(I64, gpu_dur)         \
    X(I64, render_frame_id) \
    X(BOOL, out_of_step)
TD_TABLE(frame, TD_BLOCKS, FRAME_COLUMNS);

enum {
    RECENT_FRAMES = 256, /* two seconds at 120 Hz */
    OUT_OF_STEP_NS = 1000000,
};

/* Stored as these numbers. */
enum kind {
    NOTHING_DRAWN,
    APP,
    RENDER,
};

/* As the marker gives it, on the monotonic clock; 0 where it does not. */
struct vsync {
    int64_t id, now, expected_end;
};

/* The time from the first begin to the last end of some slices. */
struct extent {
    bool seen;
    int64_t ts, end_ts; /* the end is TD_NULL if one of them had none */
};

struct frame {
    struct td_frames *frames;
    const struct td_thread *thread;
    const struct td_process *process;
    int64_t id;
    size_t references;
    enum kind kind;
    struct vsync vsync;
    int64_t task_time; /* off the main thread: its own name for the vsync's time */
    struct extent whole, callbacks, gpu;
    bool is_callback;

    TD_VEC(struct td_transaction) sent;
    struct frame *consumer; /* held; it has none itself, so frames never hold each other */
    bool is_consumer;
    int64_t out_of_step; /* TD_NULL until there is something to compare */
};

struct thread {
    struct frame *open;
    TD_VEC(struct frame *) recent; /* a ring */
    size_t begun;
};

struct td_frames {
    struct td_trace *trace;
    struct td_startups *startups;
    bool knows_deadlines;
    int64_t begun;
    TD_VEC(struct thread) threads; /* by index */
    struct td_map unconsumed;      /* struct td_transaction -> struct frame * */
};

struct td_frames *td_frames_new(struct td_trace *trace, enum td_clock clock,
                                struct td_startups *startups)
{
    struct td_frames *frames = TD_ARENA_NEW(&trace->arena, struct td_frames);
    frames->trace = trace;
    frames->startups = startups;
    frames->knows_deadlines =
        td_clocks_know(&trace->clocks, clock) && td_clocks_know(&trace->clocks, TD_CLOCK_MONOTONIC);
    frames->unconsumed = td_map_make(trace->heap, sizeof(struct frame *));
    return frames;
}

static int64_t later_end(int64_t a, int64_t b)
{
    return a == TD_NULL || b == TD_NULL ? TD_NULL : MAX(a, b);
}

static struct td_span span_of(const struct frame *frame)
{
    int64_t end_ts = frame->whole.end_ts;
    if (frame->kind == APP && frame->callbacks.seen)
        end_ts = frame->callbacks.end_ts;
    if (frame->kind == RENDER && frame->gpu.seen)
        end_ts = later_end(end_ts, frame->gpu.end_ts);
    return (struct td_span){frame->thread, frame->whole.ts, end_ts};
}

static bool has_period(struct vsync vsync)
{
    return vsync.now && vsync.expected_end >= vsync.now && vsync.expected_end <= TD_MAX_TIME;
}

static void write_frame(const struct frame *frame)
{
    struct td_trace *trace = frame->frames->trace;
    struct td_span span = span_of(frame);
    struct vsync vsync = frame->vsync;
    int64_t expected_dur = has_period(vsync) ? vsync.expected_end - vsync.now : TD_NULL;
    int64_t expected_ts = TD_NULL, jank = TD_NULL;
    if (has_period(vsync) && frame->frames->knows_deadlines) {
        expected_ts = td_clocks_convert(&trace->clocks, TD_CLOCK_MONOTONIC, (uint64_t)vsync.now);
        if (span.end_ts != TD_NULL)
            jank = span.end_ts > expected_ts + expected_dur;
    }
    bool has_gpu = frame->kind == RENDER && frame->gpu.seen;
    bool is_rendered = frame->consumer && frame->consumer->kind == RENDER;
    TD_ADD_ROW(trace, frame, .ts = span.ts, .dur = td_duration(span.ts, span.end_ts),
               .itid = frame->thread->itid, .ipid = td_process_id(frame->process),
               .frame_id = frame->id, .kind = frame->kind,
               .vsync_id = vsync.id ? vsync.id : TD_NULL, .expected_ts = expected_ts,
               .expected_dur = expected_dur, .jank = jank,
               .gpu_dur = has_gpu ? td_duration(frame->gpu.ts, frame->gpu.end_ts) : TD_NULL,
               .render_frame_id = is_rendered ? frame->consumer->id : TD_NULL,
               .out_of_step = frame->out_of_step);
    td_by_task_add_frame(trace, frame->process, td_duration(span.ts, span.end_ts), jank);
    if (frame->kind == APP)
        td_startups_add_frame(frame->frames->startups, frame->process, span,
                              is_rendered ? span_of(frame->consumer) : (struct td_span){0});
}

static void free_frame(struct frame *frame)
{
    struct td_frames *frames = frame->frames;
    TD_VEC_EACH(sent, &frame->sent) {
        struct frame **sender = td_map_find(&frames->unconsumed, sent->tid, sent->sequence);
        if (sender && *sender == frame)
            td_map_remove(&frames->unconsumed, (void *)sender);
    }
    td_heap_release(frames->trace->heap, frame->sent.items);
    td_heap_release(frames->trace->heap, frame);
}

static struct frame *hold(struct frame *frame)
{
    frame->references++;
    return frame;
}

/* `frame` may be NULL. */
static void release(struct frame *frame)
{
    while (frame && --frame->references == 0) {
        struct frame *consumer = frame->consumer;
        if (frame->kind != NOTHING_DRAWN)
            write_frame(frame);
        free_frame(frame);
        frame = consumer;
    }
}

/* Good until the next call. */
static struct thread *state_of(struct td_frames *frames, const struct td_thread *thread)
{
    return &TD_VEC_AT(frames->trace->heap, &frames->threads, thread->index);
}

static void on_frame_end(void *watcher, const struct td_slice *slice, int64_t end_ts)
{
    struct frame *frame = watcher;
    struct thread *thread = state_of(frame->frames, slice->thread);
    if (thread->open == frame)
        thread->open = NULL;
    frame->whole.end_ts = end_ts;
    release(frame);
}

static void on_part_end(void *watcher, const struct td_slice *slice, int64_t end_ts)
{
    struct frame *frame = watcher;
    struct extent *part = slice->category == TD_SLICE_ASYNC ? &frame->gpu : &frame->callbacks;
    part->end_ts = later_end(part->end_ts, end_ts);
    release(frame);
}

static void begin_part(struct frame *frame, struct extent *part, struct td_slice *slice)
{
    if (!part->seen)
        *part = (struct extent){true, slice->ts, slice->ts};
    slice->on_close = on_part_end;
    slice->watcher = hold(frame);
}

static struct frame *begin_frame(struct td_frames *frames, struct td_slice *slice,
                                 struct vsync vsync)
{
    struct frame *frame = td_heap_zeroed(frames->trace->heap, sizeof *frame);
    *frame = (struct frame){.frames = frames,
                            .thread = slice->thread,
                            .process = slice->thread->process,
                            .id = ++frames->begun,
                            .vsync = vsync,
                            .whole = {true, slice->ts, TD_NULL},
                            .out_of_step = TD_NULL};
    slice->on_close = on_frame_end;
    slice->watcher = hold(frame);

    struct thread *thread = state_of(frames, slice->thread);
    size_t place = thread->begun++ % RECENT_FRAMES;
    release(TD_VEC_AT(frames->trace->heap, &thread->recent, place));
    thread->open = thread->recent.items[place] = hold(frame);
    return frame;
}

/* The thread's latest frame with that vsync id or that vsync time; 0 matches nothing. */
static struct frame *find_recent(struct td_frames *frames, const struct td_thread *owner,
                                 struct vsync wanted)
{
    const struct thread *thread = state_of(frames, owner);
    for (size_t age = 1; age <= thread->recent.count; age++) {
        struct frame *frame = thread->recent.items[(thread->begun - age) % RECENT_FRAMES];
        if ((wanted.id && frame->vsync.id == wanted.id) ||
            (wanted.now && (frame->vsync.now == wanted.now || frame->task_time == wanted.now)))
            return frame;
    }
    return NULL;
}

/* Off the main thread there is no ReceiveVsync, and the outermost callback is the whole frame. */
static void on_callback(struct td_frames *frames, struct frame *open, struct td_slice *slice)
{
    const struct td_process *process = slice->thread->process;
    if (open && !open->is_callback)
        begin_part(open, &open->callbacks, slice);
    else if (!open && process && process->main != slice->thread)
        begin_frame(frames, slice, (struct vsync){0})->is_callback = true;
}

/* A frame off the main thread has the deadline of the vsync that the main thread received. */
static void adopt_vsync(struct frame *frame, struct td_bytes name)
{
    if (!frame->is_callback)
        return;
    struct vsync vsync = {.id = td_marker_number(name, "vsyncID:")};
    const struct frame *received = find_recent(frame->frames, frame->process->main, vsync);
    frame->vsync = received ? received->vsync : vsync;
    frame->task_time = td_marker_number(name, "timestamp:");
}

/* Newer releases can send from another thread, and then name the frame by its thread and time. */
static struct frame *sender_of(struct td_frames *frames, struct frame *open, struct td_bytes name)
{
    int64_t tid = td_marker_number(name, "tid:");
    struct vsync vsync = {.now = td_marker_number(name, "timestamp:")};
    const struct td_thread *thread =
        tid && tid <= INT32_MAX ? td_tasks_latest(frames->trace->tasks, (int32_t)tid) : NULL;
    struct frame *named = thread ? find_recent(frames, thread, vsync) : NULL;
    return named ? named : open;
}

static void on_send(struct td_frames *frames, struct frame *open, struct td_bytes name)
{
    struct td_bytes before, flag;
    struct td_transaction sent;
    struct frame *frame = sender_of(frames, open, name);
    if (!frame || !td_bytes_split(name, "transactionFlag:", &before, &flag) ||
        !td_take_transaction(&flag, &sent))
        return;
    if (frame->kind != RENDER)
        frame->kind = APP;
    TD_VEC_PUSH(frames->trace->heap, &frame->sent) = sent;
    *(struct frame **)td_map_put(&frames->unconsumed, sent.tid, sent.sequence) = frame;
}

static void link_frames(struct frame *app, struct frame *render)
{
    if (app == render || app->is_consumer || render->consumer)
        return;
    struct frame *earlier = app->consumer;
    app->consumer = hold(render);
    render->is_consumer = true;
    if (has_period(app->vsync) && has_period(render->vsync))
        render->out_of_step = render->out_of_step == true ||
                              llabs(render->vsync.now - app->vsync.expected_end) >= OUT_OF_STEP_NS;
    release(earlier);
}

static void on_process(struct td_frames *frames, struct frame *render, struct td_bytes name)
{
    for (struct td_transaction taken; td_take_transaction(&name, &taken);) {
        struct frame **sender = td_map_find(&frames->unconsumed, taken.tid, taken.sequence);
        if (!sender)
            continue;
        struct frame *app = *sender;
        td_map_remove(&frames->unconsumed, (void *)sender);
        link_frames(app, render);
    }
}

bool td_frames_begin(struct td_frames *frames, struct td_slice *slice)
{
    struct td_bytes name = slice->name;
    enum td_frame_marker marker = td_frame_marker_of(name);
    if (marker == TD_NOT_A_FRAME_MARKER)
        return false;
    struct frame *open = state_of(frames, slice->thread)->open;
    if (marker == TD_RECEIVE_VSYNC)
        begin_frame(frames, slice,
                    (struct vsync){.id = td_marker_number(name, "vsyncId:"),
                                   .now = td_marker_number(name, "now:"),
                                   .expected_end = td_marker_number(name, "expectedEnd:")});
    else if (marker == TD_SEND_COMMANDS)
        on_send(frames, open, name);
    else if (marker == TD_ON_VSYNC_EVENT)
        on_callback(frames, open, slice);
    else if (marker == TD_UI_VSYNC_TASK && open)
        adopt_vsync(open, name);
    else if (marker == TD_PROCESS_COMMANDS && open)
        on_process(frames, open, name);
    else if (marker == TD_COMPOSITION && open)
        open->kind = RENDER;
    return true;
}

void td_frames_begin_async(struct td_frames *frames, struct td_slice *slice)
{
    if (!td_bytes_is(slice->name, "H:M: Frame queued"))
        return;
    struct frame *open = state_of(frames, slice->thread)->open;
    if (open)
        begin_part(open, &open->gpu, slice);
}

void td_frames_finish(struct td_frames *frames)
{
    TD_VEC_EACH(thread, &frames->threads)
        for (size_t age = thread->recent.count; age; age--)
            release(thread->recent.items[(thread->begun - age) % RECENT_FRAMES]);
}
