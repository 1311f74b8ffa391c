/* Allocation sites: the innermost function of a stack that is not part of an allocator, under its
 * stable name. Stacks are stored through here, which finds each one's site and writes it to table
 * native_hook_site. The decoding thread only. */
#ifndef TD_HOOK_SITES_H
#define TD_HOOK_SITES_H

#include "codec/model/stacks.h"

/* One per distinct pair of names. It never moves. */
struct td_site {
    struct td_bytes library, function;
};

struct td_sites *td_sites_new(struct td_trace *trace);

/* As td_stacks_frame and td_stacks_chain. */
int32_t td_sites_frame(struct td_sites *sites, const struct td_stack_frame *frame);
int64_t td_sites_chain(struct td_sites *sites, const int32_t *frames, size_t count);

/* For TD_NULL, the site whose names are unknown. */
const struct td_site *td_sites_of(const struct td_sites *sites, int64_t callchain_id);

#endif
