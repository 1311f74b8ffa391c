/* The slices and instants of track events, and whose they are. The decoding thread only. */
#ifndef TD_PERFETTO_SLICES_H
#define TD_PERFETTO_SLICES_H

#include "codec/formats/perfetto/tracks/texts.h"
#include "codec/formats/perfetto/tracks/values.h"

enum td_track_event_type {
    TD_TRACK_EVENT_BEGIN = 1,
    TD_TRACK_EVENT_END,
    TD_TRACK_EVENT_INSTANT,
    TD_TRACK_EVENT_COUNTER,
};

struct td_track_slices {
    struct td_trace *trace;
    struct td_tracks *tracks;
    struct td_descriptors *descriptors;
    struct td_track_writers *writers; /* NULL if none can have lost an event */
    struct td_track_texts texts;
};

/* Takes any event but a counter's. One of a type or phase that is not read is counted. */
void td_track_slices_add(struct td_track_slices *slices, const struct td_track_reading *at,
                         struct td_track_writer *writer);

#endif
