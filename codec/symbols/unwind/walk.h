/* Unwinds one sample, from its registers to its outermost caller or as far as is certain.
 *
 * Safe on any thread that the callbacks are. */
#ifndef TD_UNWIND_WALK_H
#define TD_UNWIND_WALK_H

#include "base/heap.h"
#include "codec/symbols/unwind/rule.h"

/* The sampled process's code. */
struct td_unwind_process {
    bool (*is_code)(void *context, uint64_t address);
    /* TD_STEPPED with a rule; or TD_NO_RULE, TD_NO_FILE or TD_RULE_NOT_READ. */
    enum td_step_outcome (*rule_at)(void *context, uint64_t address,
                                    const struct td_unwind_rule **rule);
    void *context;
};

struct td_unwound_frame {
    uint64_t address;
    bool is_return_address;
};

typedef TD_VEC(struct td_unwound_frame) td_unwound_frames;

/* Adds the leaf and its callers to `out`, up to `max_depth` in all, and says why it ended. */
enum td_step_outcome td_unwind_walk(struct td_unwind_frame leaf,
                                    const struct td_unwind_process *process, size_t max_depth,
                                    struct td_heap *heap, td_unwound_frames *out);

#endif
