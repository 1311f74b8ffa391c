/* Call stacks of plugins (perf has its own): each distinct frame and stack is stored once per
 * trace. The decoding thread only. */
#ifndef TD_STACKS_H
#define TD_STACKS_H

#include "codec/core/trace.h"

struct td_stack_frame {
    uint64_t ip, offset, symbol_offset;
    struct td_bytes symbol, path; /* no value if unknown */
};

/* The frame's id. */
int32_t td_stacks_frame(struct td_trace *trace, const struct td_stack_frame *frame);

/* The callchain_id of these frame ids, outermost first; TD_NULL if there are none.
 * `source` is a constant that names the plugin. */
int64_t td_stacks_chain(struct td_trace *trace, const char *source, const int32_t *frames,
                        size_t count);

#endif
