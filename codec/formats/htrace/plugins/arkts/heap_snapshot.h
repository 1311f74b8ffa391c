/* Sums the heap snapshots of one process by class, as their text arrives in chunks.
 *
 * Memory follows the number of classes, not of objects. The decoding thread only. */
#ifndef TD_HEAP_SNAPSHOT_H
#define TD_HEAP_SNAPSHOT_H

#include "codec/core/trace.h"

struct td_heap_snapshots {
    struct td_trace *trace;
    int32_t pid; /* 0 if unknown */
    int32_t count;
    struct td_heap_snapshot *open;
};

/* `ts` is when the chunk arrived. One that starts a snapshot ends the one before. */
void td_heap_snapshots_add(struct td_heap_snapshots *snapshots, int64_t ts, struct td_bytes chunk);

/* Writes the open snapshot if it is whole, and otherwise counts it as skipped. */
void td_heap_snapshots_end(struct td_heap_snapshots *snapshots);

#endif
