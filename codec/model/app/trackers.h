/* The trackers of what programs say about themselves: slices, counters, and the frames, start-ups,
 * library loads, animations and FFRT tasks that are made of slices.
 *
 * A format makes one set for each stream of events that it has in time order. It feeds the set
 * markers, or calls a tracker directly. The decoding thread only. */
#ifndef TD_TRACKERS_H
#define TD_TRACKERS_H

#include "codec/model/app/android/launches.h"
#include "codec/model/app/animations.h"
#include "codec/model/app/ffrt_tasks.h"
#include "codec/model/app/frames.h"
#include "codec/model/app/libraries.h"
#include "codec/model/app/marker.h"
#include "codec/model/counters.h"

struct td_trackers {
    struct td_trace *trace;
    struct td_slices *slices;
    struct td_turns *turns;
    struct td_counters *counters;
    struct td_frames *frames;
    struct td_startups *startups;
    struct td_launches *launches;
    struct td_libraries *libraries;
    struct td_animations *animations;
    struct td_ffrt_tasks *ffrt_tasks;
};

/* `clock` is the one on which the stream was recorded. */
struct td_trackers td_trackers_make(struct td_trace *trace, enum td_clock clock);

struct td_marker_origin {
    int64_t ts;
    const struct td_thread *thread;   /* that wrote it, settled */
    const struct td_process *process; /* that it is about; may be NULL */
    enum td_category category;        /* of the slices that begins and ends make */
};

void td_trackers_mark(struct td_trackers *trackers, const struct td_marker *marker,
                      struct td_marker_origin origin);

/* Writes what is still open. */
void td_trackers_finish(struct td_trackers *trackers);

#endif
