/* Turns interned call stacks into those of the stack model. Each interned entry is read once.
 * Everything lives on the trace's heap. The decoding thread only. */
#ifndef TD_PERFETTO_CALLSTACKS_H
#define TD_PERFETTO_CALLSTACKS_H

#include "codec/formats/perfetto/packets/packets.h"
#include "codec/model/stacks/stacks.h"

struct td_callstack {
    int64_t callchain_id; /* TD_NULL if it is empty or undefined */
    bool is_cut_short;
};

/* NULL on failure. */
struct td_callstacks *td_callstacks_new(struct td_trace *trace, struct td_packets *packets,
                                        enum td_recorder recorder, struct td_error *err);

/* Takes the tables that Android 10 keeps inside a profile_packet. */
void td_callstacks_add_tables(struct td_callstacks *callstacks, const struct td_packet *packet);

/* Forgets them. Its stacks' ids are addresses, which the next dump may use for other stacks. */
void td_callstacks_end_dump(struct td_callstacks *callstacks, const struct td_packet *packet);

/* The stack that `iid` means in the packet's incremental state. */
bool td_callstacks_find(struct td_callstacks *callstacks, const struct td_packet *packet,
                        uint64_t iid, struct td_callstack *found, struct td_error *err);

#endif
