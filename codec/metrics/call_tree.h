/* The call trees of one profile, and table profile_node, which keeps their heaviest part.
 *
 * Nodes live on the trace's heap and never move; they borrow their names. One thread. */
#ifndef TD_CALL_TREE_H
#define TD_CALL_TREE_H

#include "base/map.h"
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

/* What a node stands for: a root for an event and a process, any other for a function. */
struct td_call_label {
    struct td_bytes event, process, library, function;
};

struct td_call_node {
    struct td_call_node *parent; /* NULL in a root */
    const struct td_call_label *label;
    struct td_weight self;
    int64_t total_period, folded_period;
    uint32_t id, event_id;
};

struct td_call_tree {
    struct td_trace *trace;
    TD_VEC(struct td_call_node *) nodes; /* by id; callers come before their callees */
    struct td_map callees;               /* from a node and a key */
};

struct td_call_tree td_call_tree_make(struct td_trace *trace);

/* A new root. Event ids count from 0. */
struct td_call_node *td_call_tree_root(struct td_call_tree *tree, uint32_t event_id,
                                       const struct td_call_label *label);

/* The callee that `key` names, made without a label if it is new. */
struct td_call_node *td_call_tree_callee(struct td_call_tree *tree, struct td_call_node *caller,
                                         uint32_t key);

/* Folds the nodes beyond the limit into their callers, and writes the rest. Once. */
void td_call_tree_write(struct td_call_tree *tree);

#endif
