/* The values that track events give to counters. The decoding thread only. */
#ifndef TD_PERFETTO_VALUES_H
#define TD_PERFETTO_VALUES_H

#include "base/map.h"
#include "codec/formats/perfetto/tracks/writers.h"

struct td_track_values {
    struct td_trace *trace;
    struct td_tracks *tracks;
    struct td_descriptors *descriptors;
    struct td_map sums; /* of incremental counters, by incremental state and uuid */
};

struct td_track_values td_track_values_make(struct td_trace *trace, struct td_tracks *tracks,
                                            struct td_descriptors *descriptors);

struct td_track_reading {
    const struct td_packet *packet;
    const struct td_track_writer *writer;
    const Pb__TrackEvent *event;
    uint64_t uuid; /* of its track; 0 if it names none */
    int64_t ts;
};

/* The value of a counter's event. */
void td_track_values_add_own(struct td_track_values *values, const struct td_track_reading *at);

/* Those that any event can carry for other tracks. */
void td_track_values_add_extra(struct td_track_values *values, const struct td_track_reading *at);

#endif
