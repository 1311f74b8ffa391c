/* What the packets beside the bundles say about a recording of kernel events. */
#ifndef TD_PERFETTO_RECORDING_H
#define TD_PERFETTO_RECORDING_H

#include "codec/formats/perfetto/packets/packets.h"

struct td_cpu_losses {
    uint64_t at_start, at_end; /* the kernel's running count */
};

struct td_kernel_recording {
    int64_t start;         /* on the timeline; 0 if unknown, or if older events were asked for */
    bool has_older_states; /* the bits of prev_state are those of Linux before 4.14 */
    bool has_wrapped;      /* a ring buffer of the service overwrote packets */
    TD_VEC(struct td_cpu_losses) losses; /* by CPU */
};

bool td_kernel_recording_read(struct td_trace *trace, struct td_packets *packets,
                              struct td_kernel_recording *recording, struct td_error *err);

#endif
