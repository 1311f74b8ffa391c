/* Track events and their descriptors, into slices, counters, threads and processes. */
#ifndef TD_PERFETTO_TRACK_EVENTS_H
#define TD_PERFETTO_TRACK_EVENTS_H

#include "codec/formats/perfetto/packets/packets.h"

bool td_perfetto_read_tracks(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err);

#endif
