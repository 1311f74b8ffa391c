/* A bundle's CompactSched: switches and wakings, with a list for each of their fields. Neither kind
 * names the thread that emitted it. Safe on any thread. */
#ifndef TD_PERFETTO_COMPACT_H
#define TD_PERFETTO_COMPACT_H

#include "base/arena.h"
#include "base/reader.h"
#include "codec/model/kernel/event.h"

enum {
    TD_COMPACT_FIELDS = 13,
};

struct td_compact {
    struct td_reader lists[TD_COMPACT_FIELDS]; /* by field number */
    struct td_bytes *names;
    size_t name_count;
    uint64_t switch_ts, waking_ts;
    bool has_flags; /* older recorders leave them out */
    bool failed;    /* it is not valid protobuf, or its lists do not fit together */
};

/* Without an arena it gets no names, and serves only td_compact_first_time. */
struct td_compact td_compact_open(struct td_bytes message, struct td_arena *arena);

/* INT64_MAX if it has no events. */
int64_t td_compact_first_time(const struct td_compact *compact);

/* False at the end, and once it has failed. */
bool td_compact_has_next(struct td_compact *compact);

int64_t td_compact_next_time(const struct td_compact *compact);

/* Fills all of a zeroed event but its CPU. */
void td_compact_next(struct td_compact *compact, struct td_event *event);

#endif
