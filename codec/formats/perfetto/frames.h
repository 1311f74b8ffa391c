/* The packets of SurfaceFlinger's frame timeline. */
#ifndef TD_PERFETTO_FRAMES_H
#define TD_PERFETTO_FRAMES_H

#include "codec/formats/perfetto/packets/packets.h"

/* After the readers of markers and process trees. */
bool td_perfetto_read_frames(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err);

#endif
