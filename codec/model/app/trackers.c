#include "codec/model/app/trackers.h"

struct td_trackers td_trackers_make(struct td_trace *trace, enum td_clock clock)
{
    struct td_slices *slices = td_slices_new(trace);
    struct td_turns *turns = td_turns_new(trace, slices);
    struct td_startups *startups = td_startups_new(trace, turns);
    return (struct td_trackers){.trace = trace,
                                .slices = slices,
                                .turns = turns,
                                .counters = td_counters_new(trace),
                                .frames = td_frames_new(trace, clock, turns, startups),
                                .startups = startups,
                                .launches = td_launches_new(trace, turns),
                                .libraries = td_libraries_new(trace),
                                .animations = td_animations_new(trace, clock, slices),
                                .ffrt_tasks = td_ffrt_tasks_new(trace, slices)};
}

static struct td_bytes name_of(struct td_trackers *trackers, const struct td_marker *marker)
{
    return td_slices_name(trackers->slices, marker->prefix, marker->name);
}

/* Where the process is unknown, an async slice pairs within the thread that wrote it. */
static const struct td_thread *async_thread(struct td_marker_origin origin)
{
    return origin.process ? origin.process->main : origin.thread;
}

static void set_counter(struct td_trackers *trackers, const struct td_marker *marker,
                        struct td_marker_origin origin)
{
    struct td_counter_track track = {
        .kind = TD_COUNTER_MARKER, .name = name_of(trackers, marker), .process = origin.process};
    if (marker->decimal.size)
        td_counters_set_decimal(trackers->counters, track, origin.ts, marker->decimal);
    else
        td_counters_set(trackers->counters, track, origin.ts, marker->number);
}

static void begin_async(struct td_trackers *trackers, const struct td_marker *marker,
                        struct td_marker_origin origin)
{
    bool has_track = marker->track.data != NULL;
    struct td_slice slice = {.ts = origin.ts,
                             .category = TD_SLICE_ASYNC,
                             .thread = async_thread(origin),
                             .process = origin.process,
                             .level_and_tags = marker->level_and_tags,
                             .name = name_of(trackers, marker),
                             .args = has_track ? marker->track : marker->args,
                             .cookie = marker->number};
    struct td_slice *open =
        td_slices_begin_async(trackers->slices, slice, has_track ? marker->track : slice.name);
    if (!open)
        return;
    td_frames_begin_async(trackers->frames, open);
    td_animations_begin_async(trackers->animations, open);
    td_ffrt_tasks_begin_async(trackers->ffrt_tasks, open);
    td_launches_begin_async(trackers->launches, open, origin.thread);
}

static void end_async(struct td_trackers *trackers, const struct td_marker *marker,
                      struct td_marker_origin origin)
{
    struct td_bytes key = marker->track.data ? marker->track : name_of(trackers, marker);
    struct td_slice end = {
        .ts = origin.ts, .thread = origin.thread, .name = key, .cookie = marker->number};
    if (!td_ffrt_tasks_end_async(trackers->ffrt_tasks, &end, origin.process))
        td_slices_end_async(trackers->slices, async_thread(origin), key, marker->number, origin.ts);
}

static struct td_slice *begin(struct td_trackers *trackers, const struct td_marker *marker,
                              struct td_marker_origin origin)
{
    struct td_slice slice = {.ts = origin.ts,
                             .category = origin.category,
                             .thread = origin.thread,
                             .process = origin.process,
                             .level_and_tags = marker->level_and_tags,
                             .name = name_of(trackers, marker),
                             .args = marker->args};
    return td_slices_begin(trackers->slices, slice);
}

/* A marker belongs to at most one of these trackers. */
static void recognise(struct td_trackers *trackers, struct td_slice *slice, int32_t pid,
                      const struct td_process *process)
{
    if (td_ffrt_tasks_begin(trackers->ffrt_tasks, slice, process) ||
        slice->category != TD_SLICE_MARKER)
        return;
    if (td_frames_begin(trackers->frames, slice, pid) ||
        td_animations_begin(trackers->animations, slice) ||
        td_libraries_begin(trackers->libraries, slice))
        return;
    td_startups_begin(trackers->startups, slice);
    if (!td_bytes_starts(slice->name, "H:")) /* OpenHarmony's */
        td_launches_begin(trackers->launches, slice);
}

void td_trackers_mark(struct td_trackers *trackers, const struct td_marker *marker,
                      struct td_marker_origin origin)
{
    switch (marker->kind) {
    case TD_MARKER_UNREADABLE:
        td_trace_count(trackers->trace, TD_Q_SKIPPED_EVENTS, "unreadable marker", 1);
        break;
    case TD_MARKER_CLOCK_SYNC:
        td_trace_count(trackers->trace, TD_Q_SKIPPED_EVENTS, "trace_event_clock_sync", 1);
        td_animations_sync(trackers->animations, origin.ts, marker->number);
        break;
    case TD_MARKER_BEGIN:
        recognise(trackers, begin(trackers, marker, origin), marker->pid, origin.process);
        break;
    case TD_MARKER_END:
        td_slices_end(trackers->slices, origin.thread, origin.category, origin.ts);
        break;
    case TD_MARKER_INSTANT:
        origin.category = TD_SLICE_INSTANT;
        td_launches_instant(trackers->launches, begin(trackers, marker, origin));
        td_slices_end(trackers->slices, origin.thread, origin.category, origin.ts);
        break;
    case TD_MARKER_ASYNC_BEGIN:
        begin_async(trackers, marker, origin);
        break;
    case TD_MARKER_ASYNC_END:
        end_async(trackers, marker, origin);
        break;
    case TD_MARKER_COUNTER:
        set_counter(trackers, marker, origin);
        break;
    }
}

void td_trackers_finish(struct td_trackers *trackers)
{
    /* Closing a slice can complete a frame, and writing a frame can complete a start-up. */
    td_slices_finish(trackers->slices);
    td_frames_finish(trackers->frames);
    td_startups_finish(trackers->startups);
    td_animations_finish(trackers->animations);
    td_ffrt_tasks_finish(trackers->ffrt_tasks);
    td_counters_finish(trackers->counters);
}
