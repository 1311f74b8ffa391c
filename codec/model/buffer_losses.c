#include "codec/model/buffer_losses.h"

#include <glib.h>

void td_buffer_losses_add(struct td_buffer_losses *losses, struct td_buffer_counts buffer)
{
    double chunk_size = buffer.bytes_written / MAX(buffer.chunks_written, 1);
    losses->overwritten.count += buffer.chunks_overwritten;
    losses->overwritten.bytes += buffer.bytes_overwritten;
    losses->discarded.count += buffer.chunks_discarded;
    losses->discarded.bytes += buffer.chunks_discarded * chunk_size;
    losses->dropped += buffer.trace_writer_packet_loss;
    losses->broken += buffer.abi_violations + buffer.patches_failed;
    losses->kept_bytes += MAX(buffer.bytes_written - buffer.bytes_overwritten, 0);
}

static double estimate(struct td_lost_chunks lost, double events_per_byte)
{
    double least = MAX(lost.count, lost.bytes > 0 ? 1 : 0);
    return MAX(least, lost.bytes * events_per_byte);
}

static void count(struct td_trace *trace, const char *subject, double lost)
{
    td_trace_count(trace, TD_Q_LOST_EVENTS, subject, (uint64_t)MIN(lost + 0.5, 1e18));
}

void td_buffer_losses_count(struct td_trace *trace, const struct td_buffer_losses *losses,
                            double events_per_byte)
{
    count(trace, "overwritten in the ring buffer (estimated)",
          estimate(losses->overwritten, events_per_byte));
    count(trace, "discarded by a full buffer (estimated)",
          estimate(losses->discarded, events_per_byte));
    count(trace, "dropped by a writer", losses->dropped);
    count(trace, "broken in a buffer", losses->broken);
    count(trace, "not flushed at the end", losses->flush_failed);
}
