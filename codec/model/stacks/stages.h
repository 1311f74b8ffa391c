/* What becomes of the stacks once all are known. A load and symbols that come later
 * (store/resolve.c) run the same stages, so they give the same rows. The decoding thread only. */
#ifndef TD_STACK_STAGES_H
#define TD_STACK_STAGES_H

#include "codec/model/stacks/stacks.h"

/* All stages of a load, if the trace has stacks. */
bool td_stacks_finish(struct td_trace *trace, struct td_error *err);

static inline bool td_location_can_be_looked_up(const struct td_location *location)
{
    return location->has_anchor && location->mapping->build_id.size;
}

/* Gives locations their names and lines from `source`, which is asked once at most. */
bool td_stacks_name(struct td_stacks *stacks, struct td_symbol_source source, bool *changed,
                    struct td_error *err);

/* What a location adds to the trace's unresolved_frames, and under which subject. */
uint64_t td_location_unresolved(const struct td_location *location, struct td_bytes *subject);

/* Writes the frames, the stacks and the profile_* tables. sites.h has the allocations' tables. */
bool td_stacks_write(struct td_stacks *stacks, struct td_error *err);

#endif
