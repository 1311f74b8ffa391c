/* Perfetto's kernel events and process trees. */
#ifndef TD_PERFETTO_FTRACE_H
#define TD_PERFETTO_FTRACE_H

#include "codec/formats/perfetto/packets/packets.h"

bool td_perfetto_read_ftrace(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err);

#endif
