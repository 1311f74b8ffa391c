/* What the tracing service says about a recording: what its buffers lost, and whether it ended. */
#ifndef TD_PERFETTO_SERVICE_H
#define TD_PERFETTO_SERVICE_H

#include "codec/formats/perfetto/packets/packets.h"

/* After the readers of events, since it weighs the losses by what they found. */
bool td_perfetto_read_service(struct td_trace *trace, struct td_packets *packets,
                              struct td_error *err);

#endif
