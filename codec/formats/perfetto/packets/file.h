/* Brings a Perfetto file to whole packets that are not compressed. */
#ifndef TD_PERFETTO_FILE_H
#define TD_PERFETTO_FILE_H

#include "codec/formats/perfetto/packets/packets.h"

typedef bool td_packet_reader(struct td_trace *trace, struct td_packets *packets,
                              struct td_error *err);

/* Indexes the packets and calls `read`. If any are compressed, all are spooled to disk and are
 * `trace->file` meanwhile, so offsets in messages count in that. A file that ends inside a packet
 * is marked unfinished. */
bool td_perfetto_file_read(struct td_trace *trace, struct td_bytes file, td_packet_reader *read,
                           struct td_error *err);

#endif
