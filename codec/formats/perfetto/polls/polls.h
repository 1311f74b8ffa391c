/* Polls of /proc, into the tables of memory and CPU usage. The decoding thread only. */
#ifndef TD_PERFETTO_POLLS_H
#define TD_PERFETTO_POLLS_H

#include "codec/formats/perfetto/packets/packets.h"

bool td_perfetto_read_process_stats(struct td_trace *trace, struct td_packets *packets,
                                    struct td_error *err);
bool td_perfetto_read_sys_stats(struct td_trace *trace, struct td_packets *packets,
                                struct td_error *err);

#endif
