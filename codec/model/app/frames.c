/*  application     ReceiveVsync ---------------------------|
 *                    OnVsyncEvent ----------------------|      the frame ends here
 *                                 MarshRS... [tid,n] -|
 *  render service                               ReceiveVsync ----------------------|
 *                                                 DoComposition ------------------|
 *                                                   ProcessCommandUni [tid,n] -|
 *  GPU                                                               Frame queued ------|
 *
 * Markers can refer to a frame after its end, so each thread holds on to its latest ones. A frame
 * is complete once nothing holds it: no such list, no open slice, and no frame that it consumed.
 * Its row then waits for the trace's end, since any later vsync can move its deadline. */
#include "codec/model/app/frames.h"

#include "codec/metrics/by_task.h"
#include "codec/model/app/rows/frame.h"
#include "codec/model/app/transactions.h"
#include "codec/model/app/vsync_clock.h"

#include <glib.h>

enum {
    RECENT_FRAMES = 256, /* two seconds at 120 Hz */
    MAX_SIBLINGS = 32,   /* threads of a process among which a frame is looked for */
    OUT_OF_STEP_NS = 1000000,
};

/* As the marker gives it, on the monotonic clock; 0 where it does not. */
struct vsync {
    int64_t id, now, expected_end;
    size_t index; /* in the vsync clock, if it has a period */
};

/* The time from the first begin to the last end of some slices. */
struct extent {
    bool seen;
    int64_t ts, end_ts; /* the end is TD_NULL if one of them had none */
};

struct sent {
    struct td_transaction transaction;
    struct td_party sender;
};

struct frame {
    struct td_frames *frames;
    const struct td_thread *thread;
    const struct td_process *process;
    int64_t id;
    size_t references;
    enum td_frame_kind kind;
    struct vsync vsync;
    int64_t task_time; /* off the main thread: its own name for the vsync's time */
    struct extent whole, callbacks, gpu;
    bool is_callback;

    TD_VEC(struct sent) sent;
    struct frame *consumer; /* held; it has none itself, so frames never hold each other */
    bool is_consumer;
    int64_t out_of_step; /* TD_NULL until there is something to compare */
};

struct complete_frame {
    struct td_frame_row row;
    const struct td_process *process;
    struct vsync vsync;
    enum td_offset_basis basis;
};

struct thread {
    struct frame *open;
    TD_VEC(struct frame *) recent; /* a ring */
    size_t begun;
    TD_VEC(const struct td_thread *) siblings; /* of a main thread: the others that have frames */
};

struct td_frames {
    struct td_trace *trace;
    struct td_turns *turns;
    struct td_split split; /* scratch */
    struct td_startups *startups;
    struct td_vsync_clock *clock;
    int64_t begun;
    TD_VEC(struct thread) threads; /* by index */
    struct td_transactions transactions;
    TD_VEC(struct complete_frame) complete;
};

struct td_frames *td_frames_new(struct td_trace *trace, enum td_clock clock, struct td_turns *turns,
                                struct td_startups *startups)
{
    struct td_frames *frames = TD_ARENA_NEW(&trace->arena, struct td_frames);
    frames->trace = trace;
    frames->turns = turns;
    frames->startups = startups;
    frames->clock = td_vsync_clock_new(trace, clock);
    frames->transactions = td_transactions_make(trace);
    return frames;
}

static int64_t later_end(int64_t a, int64_t b)
{
    return a == TD_NULL || b == TD_NULL ? TD_NULL : MAX(a, b);
}

static struct td_span span_of(const struct frame *frame)
{
    int64_t end_ts = frame->whole.end_ts;
    if (frame->kind == TD_FRAME_APP && frame->callbacks.seen)
        end_ts = frame->callbacks.end_ts;
    struct td_span span = {frame->thread, frame->whole.ts, end_ts, 0};
    if (frame->kind == TD_FRAME_RENDER && frame->gpu.seen)
        span.end_ts = later_end(end_ts, frame->gpu.end_ts);
    if (span.end_ts != TD_NULL)
        span.gpu_wait = span.end_ts - end_ts;
    return span;
}

static void split_frame(const struct frame *frame, struct td_span span)
{
    struct td_frames *frames = frame->frames;
    td_split_clear(&frames->split);
    td_span_split(frames->turns, span, span.ts, &frames->split);
    td_by_wait_add_frame(frames->trace, frame->process, &frames->split);
}

static bool has_period(struct vsync vsync)
{
    return vsync.now && vsync.expected_end >= vsync.now && vsync.expected_end <= TD_MAX_TIME;
}

static void complete_frame(const struct frame *frame)
{
    struct td_span span = span_of(frame);
    struct vsync vsync = frame->vsync;
    bool has_gpu = frame->kind == TD_FRAME_RENDER && frame->gpu.seen;
    bool is_rendered = frame->consumer && frame->consumer->kind == TD_FRAME_RENDER;
    struct td_frame_row row = {
        .ts = span.ts,
        .dur = td_duration(span.ts, span.end_ts),
        .itid = frame->thread->itid,
        .ipid = td_process_id(frame->process),
        .frame_id = frame->id,
        .kind = frame->kind,
        .vsync_id = vsync.id ? vsync.id : TD_NULL,
        .expected_ts = TD_NULL,
        .expected_dur = has_period(vsync) ? vsync.expected_end - vsync.now : TD_NULL,
        .jank = TD_NULL,
        .gpu_dur = has_gpu ? td_duration(frame->gpu.ts, frame->gpu.end_ts) : TD_NULL,
        .render_frame_id = is_rendered ? frame->consumer->id : TD_NULL,
        .out_of_step = frame->out_of_step,
        .deadline_estimated = TD_NULL,
        .compositor_jank = TD_NULL,
        .dropped = TD_NULL,
        .jank_type = TD_NULL,
        .layers = TD_NULL};
    TD_VEC_PUSH(frame->frames->trace->heap, &frame->frames->complete) =
        (struct complete_frame){.row = row, .process = frame->process, .vsync = vsync};
    if (span.end_ts != TD_NULL)
        split_frame(frame, span);
    if (frame->kind == TD_FRAME_APP)
        td_startups_add_frame(frame->frames->startups, frame->process, span,
                              is_rendered ? span_of(frame->consumer) : (struct td_span){0});
}

static void free_frame(struct frame *frame)
{
    struct td_frames *frames = frame->frames;
    TD_VEC_EACH(sent, &frame->sent)
        td_transactions_withdraw(&frames->transactions, sent->transaction, sent->sender, frame);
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
        if (frame->kind != TD_FRAME_NOT_DRAWN)
            complete_frame(frame);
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

static void add_sibling(struct td_frames *frames, const struct td_thread *thread)
{
    if (!thread->process || thread->process->main == thread)
        return;
    struct thread *main = state_of(frames, thread->process->main);
    if (main->siblings.count < MAX_SIBLINGS)
        TD_VEC_PUSH(frames->trace->heap, &main->siblings) = thread;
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

    td_turns_keep(frames->turns, slice->thread);
    if (!state_of(frames, slice->thread)->begun)
        add_sibling(frames, slice->thread);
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

static struct td_party party_of(const struct td_thread *writer, int32_t pid)
{
    const struct td_thread *main = writer->process ? writer->process->main : writer;
    return (struct td_party){main, pid != main->tid};
}

/* The frame of that time off the main thread, if the process has only one. */
static struct frame *find_among_siblings(struct td_frames *frames, const struct td_thread *main,
                                         struct vsync wanted)
{
    struct frame *found = NULL;
    for (size_t i = 0; i < state_of(frames, main)->siblings.count; i++) {
        struct frame *frame =
            find_recent(frames, state_of(frames, main)->siblings.items[i], wanted);
        if (frame && found)
            return NULL;
        found = frame ? frame : found;
    }
    return found;
}

/* Newer releases can send from another thread, and then name the frame by its thread and time.
 * A tid from inside a container tells only whether that is the main thread. */
static struct frame *named_frame(struct td_frames *frames, const struct td_slice *slice,
                                 int32_t pid)
{
    int64_t tid = td_marker_number(slice->name, "tid:");
    if (!tid || tid > INT32_MAX)
        return NULL;
    struct vsync vsync = {.now = td_marker_number(slice->name, "timestamp:")};
    struct td_party sender = party_of(slice->thread, pid);
    if (sender.is_contained)
        return tid == pid ? find_recent(frames, sender.main, vsync)
                          : find_among_siblings(frames, sender.main, vsync);
    const struct td_thread *thread = td_tasks_latest(frames->trace->tasks, (int32_t)tid);
    return thread ? find_recent(frames, thread, vsync) : NULL;
}

static void on_send(struct td_frames *frames, struct frame *open, const struct td_slice *slice,
                    int32_t pid)
{
    struct td_bytes before, flag;
    struct sent sent = {.sender = party_of(slice->thread, pid)};
    if (!td_bytes_split(slice->name, "transactionFlag:", &before, &flag) ||
        !td_take_transaction(&flag, &sent.transaction))
        return;
    struct frame *named = named_frame(frames, slice, pid), *frame = named ? named : open;
    if (!frame) {
        if (sent.sender.is_contained && td_marker_number(flag, "tid:"))
            td_trace_count(frames->trace, TD_Q_DOUBTFUL_FRAMES, "sent for an unknown thread", 1);
        return;
    }
    if (frame->kind != TD_FRAME_RENDER)
        frame->kind = TD_FRAME_APP;
    TD_VEC_PUSH(frames->trace->heap, &frame->sent) = sent;
    td_transactions_send(&frames->transactions, sent.transaction, sent.sender, frame);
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

static void on_process(struct td_frames *frames, struct frame *render, struct td_bytes name,
                       int32_t pid)
{
    struct td_party renderer = party_of(render->thread, pid);
    for (struct td_transaction listed; td_take_transaction(&name, &listed);) {
        struct frame *app = td_transactions_take(&frames->transactions, listed, renderer);
        if (app)
            link_frames(app, render);
    }
}

static void on_vsync(struct td_frames *frames, struct td_slice *slice)
{
    struct vsync vsync = {.id = td_marker_number(slice->name, "vsyncId:"),
                          .now = td_marker_number(slice->name, "now:"),
                          .expected_end = td_marker_number(slice->name, "expectedEnd:")};
    if (has_period(vsync))
        vsync.index = td_vsync_clock_add(frames->clock, slice->ts, vsync.now);
    begin_frame(frames, slice, vsync);
}

static void on_composition(struct td_frames *frames, struct frame *open)
{
    open->kind = TD_FRAME_RENDER;
    if (has_period(open->vsync))
        td_vsync_clock_mark_composed(frames->clock, open->vsync.index);
}

bool td_frames_begin(struct td_frames *frames, struct td_slice *slice, int32_t pid)
{
    struct td_bytes name = slice->name;
    enum td_frame_marker marker = td_frame_marker_of(name);
    if (marker == TD_NOT_A_FRAME_MARKER)
        return false;
    struct frame *open = state_of(frames, slice->thread)->open;
    if (marker == TD_RECEIVE_VSYNC)
        on_vsync(frames, slice);
    else if (marker == TD_SEND_COMMANDS)
        on_send(frames, open, slice, pid);
    else if (marker == TD_ON_VSYNC_EVENT)
        on_callback(frames, open, slice);
    else if (marker == TD_UI_VSYNC_TASK && open)
        adopt_vsync(open, name);
    else if (marker == TD_PROCESS_COMMANDS && open)
        on_process(frames, open, name, pid);
    else if (marker == TD_COMPOSITION && open)
        on_composition(frames, open);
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

/* Returns false if only the clocks keep the frame from being judged. */
static bool judge(struct td_frames *frames, struct complete_frame *frame)
{
    struct td_frame_row *row = &frame->row;
    if (!has_period(frame->vsync))
        return true;
    struct td_clock_offset offset =
        td_vsync_clock_offset(frames->clock, frame->vsync.index, row->dur);
    int64_t expected_ts = CLAMP(frame->vsync.now + offset.ns, 0, TD_MAX_TIME);
    bool is_late = row->dur != TD_NULL && row->ts + row->dur > expected_ts + row->expected_dur;
    frame->basis = offset.basis;
    if (offset.basis == TD_OFFSET_UNKNOWN || (offset.basis == TD_OFFSET_AT_MOST && !is_late))
        return row->dur == TD_NULL;
    row->expected_ts = expected_ts;
    row->deadline_estimated = offset.basis != TD_OFFSET_RECORDED;
    row->jank = row->dur == TD_NULL ? TD_NULL : is_late;
    return true;
}

static void write_frames(struct td_frames *frames)
{
    struct td_trace *trace = frames->trace;
    uint64_t unjudged = 0;
    td_vsync_clock_solve(frames->clock);
    TD_VEC_EACH(frame, &frames->complete)
        unjudged += !judge(frames, frame);
    td_trace_count(trace, TD_Q_DOUBTFUL_FRAMES, "vsyncs do not give the deadline", unjudged);

    TD_VEC_EACH(frame, &frames->complete) {
        /* Where only the late frames could be judged, they would inflate the rate. */
        bool is_biased = unjudged && frame->basis == TD_OFFSET_AT_MOST;
        td_frame_add_row(trace, &frame->row);
        td_by_task_add_frame(trace, frame->process, frame->row.dur,
                             is_biased ? TD_NULL : frame->row.jank);
    }
}

void td_frames_finish(struct td_frames *frames)
{
    TD_VEC_EACH(thread, &frames->threads)
        for (size_t age = thread->recent.count; age; age--)
            release(thread->recent.items[(thread->begun - age) % RECENT_FRAMES]);
    write_frames(frames);
}
