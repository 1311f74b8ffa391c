/* What one parallel task works with: memory and a tally of its own, and the trace to read. */
#ifndef TD_SCRATCH_H
#define TD_SCRATCH_H

#include "codec/core/trace.h"

/* About how much input one task takes: enough to hide the cost of handing it over. */
enum {
    TD_TASK_BYTES = 128 * 1024,
};

struct td_scratch {
    const struct td_trace *trace;
    struct td_arena arena;
    struct td_tally tally;
};

static inline struct td_scratch td_scratch_make(const struct td_trace *trace)
{
    return (struct td_scratch){trace, td_arena_make(trace->heap), td_tally_make(trace->heap)};
}

#endif
