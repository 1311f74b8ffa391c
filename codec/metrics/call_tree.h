/* The call trees of one profile, and table profile_node, which keeps their heaviest part.
 *
 * A whole tree would take many times the memory of its stacks. So the stacks are kept, and only
 * the nodes that are stored get their callees, heaviest first.
 *
 * Everything lives on the trace's heap; names are borrowed. One thread. */
#ifndef TD_CALL_TREE_H
#define TD_CALL_TREE_H

#include "codec/core/trace.h"

enum {
    TD_MAX_TREE_NODES = 2000, /* stored per event, besides the roots */
};

struct td_weight {
    int64_t period, samples; /* not negative */
};

/* Periods come from the input, so a sum stops at what a bigint holds. */
static inline void td_weight_add(struct td_weight *sum, struct td_weight more)
{
    if (__builtin_add_overflow(sum->period, more.period, &sum->period))
        sum->period = INT64_MAX;
    sum->samples += more.samples;
}

/* What a node stands for: an event and a process, and unless it is a root, a function. */
struct td_call_label {
    struct td_bytes event, process, library, function;
};

struct td_call_tree {
    struct td_trace *trace;
    TD_VEC(const struct td_call_label *) labels;
    TD_VEC(struct td_call_node) nodes; /* by id; callers come before their callees */
    uint64_t stack_count;
};

/* The id of a new root. Event ids count from 0. */
uint32_t td_call_tree_root(struct td_call_tree *tree, uint32_t event_id,
                           const struct td_call_label *label);

/* The id of a new function. */
uint32_t td_call_tree_function(struct td_call_tree *tree, const struct td_call_label *label);

/* Adds a stack. The caller fills in the result with its functions' ids, outermost first. */
uint32_t *td_call_tree_add(struct td_call_tree *tree, uint32_t root, size_t depth,
                           struct td_weight weight);

/* Folds the nodes beyond the limit into their callers, and writes the rest. Once. */
void td_call_tree_write(struct td_call_tree *tree);

#endif
