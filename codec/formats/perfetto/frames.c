#include "codec/formats/perfetto/frames.h"

#include "codec/core/tasks.h"
#include "codec/core/unpack.h"
#include "codec/formats/perfetto/ftrace/recording.h"
#include "codec/model/app/android/frame_timeline.h"

#include <glib.h>
#include <perfetto_frames.pb-c.h>

enum {
    PRESENT_DROPPED = 4,
    PREDICTION_EXPIRED = 2,
    PREDICTION_UNKNOWN = 3,
};

struct reading {
    struct td_trace *trace;
    struct td_scratch scratch;
    struct td_frame_timeline *timeline;
};

/* An activity's window is the layer "TX - PACKAGE/ACTIVITY#N". Empty for any other. */
static struct td_bytes package_of(struct td_bytes layer)
{
    struct td_bytes package, activity;
    if (!td_bytes_starts(layer, "TX - ") ||
        !td_bytes_split(td_bytes_skip(layer, strlen("TX - ")), "/", &package, &activity))
        return TD_NO_BYTES;
    for (size_t i = 0; i < package.size; i++)
        if (!g_ascii_isalnum(package.data[i]) && package.data[i] != '.' && package.data[i] != '_')
            return TD_NO_BYTES;
    return td_bytes_contains(package, ".") ? package : TD_NO_BYTES;
}

/* Processes without a name would all share one set of metrics, so the frames lend them one. */
static void add_start(struct reading *reading, struct td_frame_start start, bool is_whole,
                      struct td_bytes process_name)
{
    struct td_trace *trace = reading->trace;
    if (!is_whole || start.pid <= 0) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "frame without a cookie, token or pid", 1);
        return;
    }
    struct td_process *process = td_tasks_process_at(trace->tasks, start.pid, start.ts);
    if (process_name.size && !td_process_name(process).size)
        td_tasks_list_process(trace->tasks, process, process_name);
    td_frame_timeline_start(reading->timeline, start);
}

static void set_outcome(struct td_frame_start *start, int32_t present, int32_t prediction)
{
    start->is_dropped = present == PRESENT_DROPPED;
    start->prediction_expired = prediction == PREDICTION_EXPIRED;
    start->lacks_prediction = prediction == PREDICTION_EXPIRED || prediction == PREDICTION_UNKNOWN;
}

static void add_display(struct reading *reading, const Pb__PerfettoDisplayFrame *frame, int64_t ts,
                        bool is_actual)
{
    struct td_frame_start start = {.ts = ts,
                                   .cookie = frame->cookie,
                                   .kind = TD_FRAME_RENDER,
                                   .pid = frame->pid,
                                   .token = frame->token,
                                   .is_actual = is_actual,
                                   .jank_type = frame->jank_type};
    set_outcome(&start, frame->present_type, frame->prediction_type);
    add_start(reading, start, frame->has_cookie && frame->has_token,
              td_str("/system/bin/surfaceflinger"));
}

static void add_surface(struct reading *reading, const Pb__PerfettoSurfaceFrame *frame, int64_t ts,
                        bool is_actual)
{
    struct td_frame_start start = {.ts = ts,
                                   .cookie = frame->cookie,
                                   .kind = TD_FRAME_APP,
                                   .pid = frame->pid,
                                   .token = frame->token,
                                   .display_token = frame->display_frame_token,
                                   .is_actual = is_actual,
                                   .jank_type = frame->jank_type};
    set_outcome(&start, frame->present_type, frame->prediction_type);
    add_start(reading, start, frame->has_cookie && frame->has_token,
              package_of(td_pb(frame->layer_name)));
}

static void add_event(struct reading *reading, const Pb__PerfettoFrameEvent *event, int64_t ts)
{
    switch (event->event_case) {
    case PB__PERFETTO_FRAME_EVENT__EVENT_EXPECTED_DISPLAY:
        add_display(reading, event->expected_display, ts, false);
        break;
    case PB__PERFETTO_FRAME_EVENT__EVENT_ACTUAL_DISPLAY:
        add_display(reading, event->actual_display, ts, true);
        break;
    case PB__PERFETTO_FRAME_EVENT__EVENT_EXPECTED_SURFACE:
        add_surface(reading, event->expected_surface, ts, false);
        break;
    case PB__PERFETTO_FRAME_EVENT__EVENT_ACTUAL_SURFACE:
        add_surface(reading, event->actual_surface, ts, true);
        break;
    case PB__PERFETTO_FRAME_EVENT__EVENT_END:
        td_frame_timeline_end(reading->timeline, event->end->cookie, ts);
        break;
    default:
        td_trace_count(reading->trace, TD_Q_SKIPPED_EVENTS, "frame event of an unknown kind", 1);
    }
}

static bool take_packet(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reading *reading = context;
    td_arena_reset(&reading->scratch.arena);
    const Pb__PerfettoFrameEvent *event = td_unpack_uncounted(
        &reading->scratch, &pb__perfetto_frame_event__descriptor, packet->body, err);
    if (!event)
        return false;
    reading->trace->summary->events++;
    if (packet->ts == TD_NULL)
        td_trace_count(reading->trace, TD_Q_SKIPPED_EVENTS, "frame event without a time", 1);
    else
        add_event(reading, event, packet->ts);
    return true;
}

bool td_perfetto_read_frames(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err)
{
    struct td_kernel_recording recording = {0};
    if (!td_kernel_recording_read(trace, packets, &recording, err))
        return false;
    struct reading reading = {trace, td_scratch_make(trace),
                              td_frame_timeline_new(trace, recording.start)};
    if (!td_packets_each(packets, TD_KINDS(TD_PACKET_FRAME_TIMELINE_EVENT), take_packet, &reading,
                         err))
        return false;
    td_frame_timeline_finish(reading.timeline);
    td_arena_free(&reading.scratch.arena);
    return true;
}
