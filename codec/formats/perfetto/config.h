/* A trace's configuration as rows of recording_config: one for the session, and one for each of
 * its data sources. */
#ifndef TD_PERFETTO_CONFIG_H
#define TD_PERFETTO_CONFIG_H

#include "codec/formats/perfetto/packets/packets.h"

bool td_perfetto_read_config(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err);

#endif
