#include "codec/model/app/android/frame_timeline.h"

#include "base/map.h"
#include "codec/metrics/by_task.h"
#include "codec/model/app/android/drawings.h"

#include <glib.h>

enum jank_bits {
    NO_JANK = 1,
    SF_SCHEDULING = 1 << 1,
    PREDICTION_ERROR = 1 << 2,
    DISPLAY_HAL = 1 << 3,
    SF_CPU_DEADLINE = 1 << 4,
    SF_GPU_DEADLINE = 1 << 5,
    APP_DEADLINE = 1 << 6,
    BUFFER_STUFFING = 1 << 7,
    SF_STUFFING = 1 << 9,
    DROPPED = 1 << 10,
    NON_ANIMATING = 1 << 11,
    APP_RESYNCED_JITTER = 1 << 12,
    DISPLAY_OFF_OR_CHANGING = 7 << 13,

    BY_APP = APP_DEADLINE | APP_RESYNCED_JITTER,
    BY_COMPOSITOR =
        SF_SCHEDULING | PREDICTION_ERROR | DISPLAY_HAL | SF_CPU_DEADLINE | SF_GPU_DEADLINE,
    /* Any other bit, such as that for an unknown reason, does not say whose fault it was. */
    HARMLESS = NO_JANK | BUFFER_STUFFING | SF_STUFFING | NON_ANIMATING | DISPLAY_OFF_OR_CHANGING,
};

/* From the first start to the last end of some layers. */
struct extent {
    uint32_t starts, ends;
    int64_t ts, end_ts;
};

enum extent_kind {
    EXPECTED,
    SHOWN,
    NOT_SHOWN,
    EXTENT_KINDS,
};

/* All that one process did for one token. */
struct frame {
    enum td_frame_kind kind;
    const struct td_process *process;
    int64_t token, display_token, id, ts;
    struct extent extents[EXTENT_KINDS];
    uint32_t jank_type;
    bool lacks_verdict, prediction_expired;
    const struct td_drawing *drawing; /* may be NULL */
};

struct open_start {
    struct extent *extent;
    int64_t ts;
};

struct td_frame_timeline {
    struct td_trace *trace;
    int64_t began;
    TD_VEC(struct frame *) frames;
    struct td_map by_token;    /* kind and, for an app, pid; token -> struct frame * */
    struct td_map displayed;   /* token -> struct frame *, the display frame that was shown */
    struct td_map by_cookie;   /* -> struct open_start */
    TD_VEC(bool) has_drawings; /* by the index of the process's main thread */
    struct td_split split;     /* scratch */
};

struct td_frame_timeline *td_frame_timeline_new(struct td_trace *trace, int64_t began)
{
    struct td_frame_timeline *timeline = TD_ARENA_NEW(&trace->arena, struct td_frame_timeline);
    timeline->trace = trace;
    timeline->began = began;
    timeline->by_token = td_map_make(trace->heap, sizeof(struct frame *));
    timeline->displayed = td_map_make(trace->heap, sizeof(struct frame *));
    timeline->by_cookie = td_map_make(trace->heap, sizeof(struct open_start));
    return timeline;
}

static uint64_t owner_key(enum td_frame_kind kind, int32_t pid)
{
    return kind == TD_FRAME_APP ? (uint32_t)pid : UINT64_MAX;
}

static bool has_actual(const struct frame *frame)
{
    return frame->extents[SHOWN].starts || frame->extents[NOT_SHOWN].starts;
}

/* A frame without a token stands alone. So does each display frame, since one that SurfaceFlinger
 * skipped has the token of another. */
static struct frame *frame_for(struct td_frame_timeline *timeline,
                               const struct td_frame_start *start)
{
    struct td_trace *trace = timeline->trace;
    struct frame *alone = NULL, **frame = &alone;
    if (start->token > 0)
        frame = td_map_put(&timeline->by_token, owner_key(start->kind, start->pid),
                           (uint64_t)start->token);
    if (!*frame || (start->kind == TD_FRAME_RENDER && has_actual(*frame))) {
        *frame = TD_ARENA_NEW(&trace->arena, struct frame);
        **frame =
            (struct frame){.kind = start->kind,
                           .process = td_tasks_process_at(trace->tasks, start->pid, start->ts),
                           .token = start->token,
                           .id = (int64_t)timeline->frames.count};
        TD_VEC_PUSH(trace->heap, &timeline->frames) = *frame;
    }
    return *frame;
}

void td_frame_timeline_start(struct td_frame_timeline *timeline, struct td_frame_start start)
{
    struct frame *frame = frame_for(timeline, &start);
    bool is_dropped = start.is_dropped || (start.jank_type & DROPPED);
    struct extent *extent =
        &frame->extents[!start.is_actual ? EXPECTED : (is_dropped ? NOT_SHOWN : SHOWN)];
    extent->ts = extent->starts++ ? MIN(extent->ts, start.ts) : start.ts;
    *(struct open_start *)td_map_put(&timeline->by_cookie, (uint64_t)start.cookie, 0) =
        (struct open_start){extent, start.ts};
    if (!start.is_actual)
        return;
    if (!is_dropped)
        frame->display_token = MAX(frame->display_token, start.display_token);
    if (!is_dropped && start.kind == TD_FRAME_RENDER && start.token > 0)
        *(struct frame **)td_map_put(&timeline->displayed, (uint64_t)start.token, 0) = frame;
    frame->jank_type |= start.jank_type;
    frame->lacks_verdict |= !start.jank_type || start.lacks_prediction;
    frame->prediction_expired |= start.prediction_expired;
}

void td_frame_timeline_end(struct td_frame_timeline *timeline, int64_t cookie, int64_t ts)
{
    struct open_start *open = td_map_find(&timeline->by_cookie, (uint64_t)cookie, 0);
    if (!open || ts < open->ts) {
        td_trace_count(timeline->trace, TD_Q_UNMATCHED_SLICES, "frame end without begin", 1);
        return;
    }
    open->extent->ends++;
    open->extent->end_ts = MAX(open->extent->end_ts, ts);
    td_map_remove(&timeline->by_cookie, open);
}

static int64_t end_of(const struct extent *extent)
{
    return extent->starts && extent->ends == extent->starts ? extent->end_ts : TD_NULL;
}

/* A dropped layer lasts until it was dropped, which says nothing of the work on it. */
static const struct extent *actual_of(const struct frame *frame)
{
    return &frame->extents[frame->extents[SHOWN].starts ? SHOWN : NOT_SHOWN];
}

/* Once a prediction has expired, SurfaceFlinger makes up an app's start, just before its end. */
static bool start_is_made_up(const struct frame *frame)
{
    return frame->kind == TD_FRAME_APP && frame->prediction_expired;
}

static const struct td_span *first_span(const struct frame *frame)
{
    if (!frame->drawing)
        return NULL;
    return frame->drawing->ui.thread ? &frame->drawing->ui : &frame->drawing->render;
}

static int by_start(const void *a, const void *b)
{
    const struct frame *first = *(struct frame *const *)a, *second = *(struct frame *const *)b;
    int order = TD_COMPARE(first->ts, second->ts);
    return order ? order : TD_COMPARE(first->id, second->id);
}

static bool *has_drawings(struct td_frame_timeline *timeline, const struct frame *frame)
{
    return &TD_VEC_AT(timeline->trace->heap, &timeline->has_drawings, frame->process->main->index);
}

/* Gives each frame its markers, its start and its id. One that was only expected gets id 0. */
static void place_frames(struct td_frame_timeline *timeline)
{
    TD_VEC_EACH(each, &timeline->frames) {
        struct frame *frame = *each;
        frame->drawing = td_drawings_find(timeline->trace, frame->process, frame->token);
        frame->ts = actual_of(frame)->ts;
        if (frame->drawing && start_is_made_up(frame))
            frame->ts = MIN(frame->ts, first_span(frame)->ts);
        *has_drawings(timeline, frame) |= frame->drawing != NULL;
    }
    TD_VEC_SORT(&timeline->frames, by_start);
    int64_t count = 0;
    TD_VEC_EACH(frame, &timeline->frames)
        (*frame)->id = has_actual(*frame) ? ++count : 0;
}

static int64_t render_frame_id(const struct td_frame_timeline *timeline, const struct frame *frame)
{
    struct frame **render = td_map_find(&timeline->displayed, (uint64_t)frame->display_token, 0);
    return render ? (*render)->id : TD_NULL;
}

static void judge(const struct frame *frame, struct td_frame_row *row)
{
    uint32_t own = frame->kind == TD_FRAME_APP ? BY_APP : BY_COMPOSITOR;
    row->dropped = frame->extents[NOT_SHOWN].starts > 0;
    bool is_in_doubt =
        frame->lacks_verdict || row->dropped || (frame->jank_type & ~(uint32_t)HARMLESS);
    bool has_culprit = frame->jank_type & (own | BY_COMPOSITOR);
    int64_t otherwise = is_in_doubt && !has_culprit ? TD_NULL : false;
    row->jank = frame->jank_type & own ? true : otherwise;
    row->compositor_jank = frame->jank_type & BY_COMPOSITOR ? true : otherwise;
    if (frame->jank_type) /* "none" is not true of a frame if one of its layers has a reason */
        row->jank_type =
            frame->jank_type == NO_JANK ? NO_JANK : frame->jank_type & ~(uint32_t)NO_JANK;
}

static struct td_frame_row row_of(const struct td_frame_timeline *timeline,
                                  const struct frame *frame)
{
    const struct extent *expected = &frame->extents[EXPECTED];
    struct td_frame_row row = td_frame_row_make();
    row.ts = frame->ts;
    if (frame->drawing || !start_is_made_up(frame))
        row.dur = td_duration(frame->ts, end_of(actual_of(frame)));
    if (frame->drawing)
        row.itid = first_span(frame)->thread->itid;
    row.ipid = td_process_id(frame->process);
    row.frame_id = frame->id;
    row.kind = frame->kind;
    if (frame->token > 0)
        row.vsync_id = frame->token;
    if (expected->starts) {
        row.expected_ts = expected->ts;
        row.expected_dur = expected->ends ? expected->end_ts - expected->ts : TD_NULL;
        row.deadline_estimated = false;
    }
    if (frame->kind == TD_FRAME_APP) {
        row.render_frame_id = render_frame_id(timeline, frame);
        row.layers = (int64_t)frame->extents[SHOWN].starts + frame->extents[NOT_SHOWN].starts;
    }
    judge(frame, &row);
    return row;
}

static void count_doubts(struct td_trace *trace, const struct frame *frame,
                         const struct td_frame_row *row)
{
    if (end_of(actual_of(frame)) == TD_NULL)
        td_trace_count(trace, TD_Q_UNMATCHED_SLICES, "frame begin without end", 1);
    else if (row->dur == TD_NULL)
        td_trace_count(trace, TD_Q_DOUBTFUL_FRAMES, "start unknown: the prediction expired", 1);
    if (row->jank == TD_NULL)
        td_trace_count(trace, TD_Q_DOUBTFUL_FRAMES,
                       row->dropped ? "dropped, by nobody's known fault" : "jank of unknown cause",
                       1);
}

static void write_frame(struct td_frame_timeline *timeline, const struct frame *frame)
{
    struct td_trace *trace = timeline->trace;
    struct td_frame_row row = row_of(timeline, frame);
    td_frame_add_row(trace, &row);
    count_doubts(trace, frame, &row);

    int64_t dur = frame->extents[SHOWN].starts ? row.dur : TD_NULL;
    td_by_task_add_frame(trace, frame->process, dur, row.jank);
    bool is_missed = row.jank == true || row.compositor_jank == true || row.dropped;
    if (is_missed || row.jank != TD_NULL)
        td_by_task_add_outcome(trace, frame->process, is_missed);
    if (dur != TD_NULL && *has_drawings(timeline, frame)) {
        td_split_clear(&timeline->split);
        td_drawing_split(frame->drawing, row.ts, row.ts + dur, &timeline->split);
        td_by_wait_add_frame(trace, frame->process, &timeline->split);
    }
}

/* SurfaceFlinger reports a frame when it shows the next, however much later that is. */
static bool is_stale(const struct td_frame_timeline *timeline, const struct frame *frame)
{
    int64_t end_ts = end_of(actual_of(frame));
    return end_ts != TD_NULL && end_ts < timeline->began;
}

/* They leave the trace's start alone, which would otherwise tell of time that was not recorded. */
static void write_stale_frames(struct td_frame_timeline *timeline)
{
    struct td_trace *trace = timeline->trace;
    td_writer_flush(&trace->writer);
    int64_t start_ts = trace->writer.start_ts;
    TD_VEC_EACH(frame, &timeline->frames) {
        if (!is_stale(timeline, *frame))
            continue;
        struct td_frame_row row = row_of(timeline, *frame);
        td_frame_add_row(trace, &row);
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "frame from before the recording", 1);
    }
    td_writer_flush(&trace->writer);
    trace->writer.start_ts = start_ts;
    td_writer_cover(&trace->writer, timeline->began, timeline->began);
}

void td_frame_timeline_finish(struct td_frame_timeline *timeline)
{
    place_frames(timeline);
    bool has_stale = false;
    TD_VEC_EACH(frame, &timeline->frames) {
        if (!(*frame)->id)
            td_trace_count(timeline->trace, TD_Q_SKIPPED_EVENTS, "frame that was only expected", 1);
        else if (is_stale(timeline, *frame))
            has_stale = true;
        else
            write_frame(timeline, *frame);
    }
    if (has_stale)
        write_stale_frames(timeline);
}
