/* A track event's name and categories, which may be interned. The decoding thread only. */
#ifndef TD_PERFETTO_TEXTS_H
#define TD_PERFETTO_TEXTS_H

#include "codec/formats/perfetto/packets/packets.h"

#include <perfetto_tracks.pb-c.h>

struct td_track_texts {
    struct td_trace *trace;
    const struct td_packets *packets;
    TD_VEC(uint8_t) joined;
};

/* Empty if it has none. No value (`data` is NULL), and counted, if it was never interned. */
struct td_bytes td_track_event_name(struct td_track_texts *texts, uint32_t state,
                                    const Pb__TrackEvent *event);

/* With commas between them. Good until the next call. */
struct td_bytes td_track_event_categories(struct td_track_texts *texts, uint32_t state,
                                          const Pb__TrackEvent *event);

/* The text of its first argument; empty if there is none. */
struct td_bytes td_track_event_argument(const Pb__TrackEvent *event);

#endif
