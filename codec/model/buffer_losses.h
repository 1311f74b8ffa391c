/* What Perfetto's service lost, by its statistics. Its own traces have them, and so has the JSON of
 * Chromium, which records with it. The decoding thread only. */
#ifndef TD_BUFFER_LOSSES_H
#define TD_BUFFER_LOSSES_H

#include "codec/core/trace.h"

/* Of one buffer, under the service's names. Doubles, since they are scaled and the input may make
 * them overflow. */
struct td_buffer_counts {
    double bytes_written, bytes_overwritten;
    double chunks_written, chunks_overwritten, chunks_discarded;
    double trace_writer_packet_loss, abi_violations, patches_failed;
};

struct td_lost_chunks {
    double count, bytes;
};

/* Of all buffers. */
struct td_buffer_losses {
    struct td_lost_chunks overwritten, discarded;
    double dropped, broken;
    double kept_bytes;
    bool flush_failed;
};

void td_buffer_losses_add(struct td_buffer_losses *losses, struct td_buffer_counts buffer);

/* A chunk holds hundreds of events, and the gate weighs losses against events. So lost bytes are
 * taken to be as dense as those that were kept. */
void td_buffer_losses_count(struct td_trace *trace, const struct td_buffer_losses *losses,
                            double events_per_byte);

#endif
