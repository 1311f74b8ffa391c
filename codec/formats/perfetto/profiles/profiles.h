/* CPU samples and heap profiles, into the stack model. The decoding thread only. */
#ifndef TD_PERFETTO_PROFILES_H
#define TD_PERFETTO_PROFILES_H

#include "codec/formats/perfetto/packets/packets.h"

bool td_perfetto_read_samples(struct td_trace *trace, struct td_packets *packets,
                              struct td_error *err);
bool td_perfetto_read_heaps(struct td_trace *trace, struct td_packets *packets,
                            struct td_error *err);

#endif
