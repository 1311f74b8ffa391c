/* What the descriptors say of each track. All are added before any track is asked for, since they
 * may come after its events, and again. The decoding thread only. */
#ifndef TD_PERFETTO_DESCRIPTORS_H
#define TD_PERFETTO_DESCRIPTORS_H

#include "codec/formats/perfetto/packets/packets.h"
#include "codec/model/tracks.h"

#include <perfetto_tracks.pb-c.h>

struct td_described_track {
    td_track track;
    struct td_thread *thread;   /* that it is of or under; may be NULL */
    struct td_process *process; /* likewise */

    bool is_counter, is_incremental;
    int64_t multiplier;
};

struct td_descriptors *td_descriptors_new(struct td_trace *trace, struct td_tracks *tracks);

/* `default_uuid` is the track of the packet's sequence. */
void td_descriptors_add(struct td_descriptors *descriptors, const struct td_packet *packet,
                        const Pb__TrackDescriptor *message, uint64_t default_uuid);

/* Never NULL: a track that nothing describes is of no process. `ts` is that of its first use. */
const struct td_described_track *td_descriptors_track(struct td_descriptors *descriptors,
                                                      uint64_t uuid, int64_t ts);

/* Gives rows and names to the threads and processes that had no event. */
void td_descriptors_finish(struct td_descriptors *descriptors);

/* Empty if it has none. */
struct td_bytes td_descriptor_process_name(const Pb__ProcessDescriptor *process);

/* Names it, unless the system has: that name holds. */
void td_describe_process(struct td_trace *trace, struct td_process *process, struct td_bytes name,
                         int64_t ts);

#endif
