#include "codec/model/app/trackers.h"

struct td_trackers td_trackers_make(struct td_trace *trace, enum td_clock clock)
{
    struct td_startups *startups = td_startups_new(trace);
    return (struct td_trackers){.trace = trace,
                                .slices = td_slices_new(trace),
                                .counters = td_counters_new(trace),
                                .frames = td_frames_new(trace, clock, startups),
                                .startups = startups,
                                .libraries = td_libraries_new(trace)};
}

static struct td_bytes name_of(struct td_trackers *trackers, const struct td_marker *marker)
{
    return td_slices_name(trackers->slices, marker->prefix, marker->name);
}

/* Async slices and counters belong to the process that the marker names, whoever wrote it. */
static struct td_process *owner_of(struct td_trackers *trackers, const struct td_marker *marker,
                                   int64_t ts)
{
    return td_tasks_process_at(trackers->trace->tasks, marker->pid, ts);
}

static void set_counter(struct td_trackers *trackers, const struct td_marker *marker, int64_t ts)
{
    struct td_counter_track track = {.kind = TD_COUNTER_MARKER,
                                     .name = name_of(trackers, marker),
                                     .process = owner_of(trackers, marker, ts)};
    td_counters_set(trackers->counters, track, ts, marker->number);
}

static void begin_async(struct td_trackers *trackers, const struct td_marker *marker, int64_t ts)
{
    bool has_track = marker->track.data != NULL;
    struct td_slice slice = {.ts = ts,
                             .category = TD_SLICE_ASYNC,
                             .thread = owner_of(trackers, marker, ts)->main,
                             .name = name_of(trackers, marker),
                             .args = has_track ? marker->track : marker->args,
                             .cookie = marker->number};
    struct td_slice *open =
        td_slices_begin_async(trackers->slices, slice, has_track ? marker->track : slice.name);
    if (open)
        td_frames_begin_async(trackers->frames, open);
}

static void end_async(struct td_trackers *trackers, const struct td_marker *marker, int64_t ts)
{
    struct td_bytes key = marker->track.data ? marker->track : name_of(trackers, marker);
    td_slices_end_async(trackers->slices, owner_of(trackers, marker, ts)->main, key, marker->number,
                        ts);
}

static struct td_slice *begin(struct td_trackers *trackers, const struct td_marker *marker,
                              const struct td_thread *thread, enum td_category category, int64_t ts)
{
    struct td_slice slice = {.ts = ts,
                             .category = category,
                             .thread = thread,
                             .name = name_of(trackers, marker),
                             .args = marker->args};
    return td_slices_begin(trackers->slices, slice);
}

/* A marker is part of a frame, a library load or a start-up: of at most one of them. */
static void recognise(struct td_trackers *trackers, struct td_slice *slice)
{
    if (slice->category == TD_SLICE_MARKER && !td_frames_begin(trackers->frames, slice) &&
        !td_libraries_begin(trackers->libraries, slice))
        td_startups_begin(trackers->startups, slice);
}

void td_trackers_mark(struct td_trackers *trackers, const struct td_marker *marker,
                      const struct td_thread *thread, enum td_category category, int64_t ts)
{
    switch (marker->kind) {
    case TD_MARKER_UNREADABLE:
        td_trace_count(trackers->trace, TD_Q_SKIPPED_EVENTS, "unreadable marker", 1);
        break;
    case TD_MARKER_CLOCK_SYNC:
        td_trace_count(trackers->trace, TD_Q_SKIPPED_EVENTS, "trace_event_clock_sync", 1);
        break;
    case TD_MARKER_BEGIN:
        recognise(trackers, begin(trackers, marker, thread, category, ts));
        break;
    case TD_MARKER_END:
        td_slices_end(trackers->slices, thread, category, ts);
        break;
    case TD_MARKER_INSTANT:
        begin(trackers, marker, thread, TD_SLICE_INSTANT, ts);
        td_slices_end(trackers->slices, thread, TD_SLICE_INSTANT, ts);
        break;
    case TD_MARKER_ASYNC_BEGIN:
        begin_async(trackers, marker, ts);
        break;
    case TD_MARKER_ASYNC_END:
        end_async(trackers, marker, ts);
        break;
    case TD_MARKER_COUNTER:
        set_counter(trackers, marker, ts);
        break;
    }
}

void td_trackers_finish(struct td_trackers *trackers)
{
    /* Closing a slice can complete a frame, and writing a frame can complete a start-up. */
    td_slices_finish(trackers->slices);
    td_frames_finish(trackers->frames);
    td_startups_finish(trackers->startups);
    td_counters_finish(trackers->counters);
}
