/* Perfetto's protobuf traces: a row of packets, each of one kind. */
#ifndef TD_PERFETTO_H
#define TD_PERFETTO_H

#include "codec/core/trace.h"
#include "codec/formats/perfetto/packets/framing.h" /* td_perfetto_recognise */

/* Indexes the packets, then runs each reader on them. */
bool td_perfetto_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
