#include "codec/metrics/call_tree.h"

#include <glib.h>

#define NODE_COLUMNS(X)   \
    X(I64, period)        \
    X(I64, folded_period) \
    X(I64, samples)       \
    X(I32, node_id)       \
    X(I32, parent_id)     \
    X(TEXT, event)        \
    X(TEXT, process)      \
    X(TEXT, library)      \
    X(TEXT, function)
TD_TABLE(profile_node, TD_ROWS, NODE_COLUMNS);

/* A node in the contest for its event's places. */
struct candidate {
    int64_t total_period;
    uint32_t event_id, id;
};

struct td_call_tree td_call_tree_make(struct td_trace *trace)
{
    return (struct td_call_tree){
        .trace = trace, .callees = td_map_make(trace->heap, sizeof(struct td_call_node *))};
}

static struct td_call_node *add_node(struct td_call_tree *tree, struct td_call_node content)
{
    struct td_call_node *node = td_arena_alloc(&tree->trace->arena, sizeof *node);
    *node = content;
    node->id = (uint32_t)tree->nodes.count;
    TD_VEC_PUSH(tree->trace->heap, &tree->nodes) = node;
    return node;
}

struct td_call_node *td_call_tree_root(struct td_call_tree *tree, uint32_t event_id,
                                       const struct td_call_label *label)
{
    return add_node(tree, (struct td_call_node){.label = label, .event_id = event_id});
}

struct td_call_node *td_call_tree_callee(struct td_call_tree *tree, struct td_call_node *caller,
                                         uint32_t key)
{
    struct td_call_node **callee = td_map_put(&tree->callees, (uintptr_t)caller, key);
    if (!*callee)
        *callee =
            add_node(tree, (struct td_call_node){.parent = caller, .event_id = caller->event_id});
    return *callee;
}

static void add_period(int64_t *sum, int64_t period)
{
    if (__builtin_add_overflow(*sum, period, sum))
        *sum = INT64_MAX;
}

static void sum_totals(const struct td_call_tree *tree)
{
    for (size_t i = tree->nodes.count; i--;) {
        struct td_call_node *node = tree->nodes.items[i];
        add_period(&node->total_period, node->self.period);
        if (node->parent)
            add_period(&node->parent->total_period, node->total_period);
    }
}

/* A caller is at least as heavy as its callee and has a lower id, so it always comes first. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->event_id != b->event_id)
        return TD_COMPARE(a->event_id, b->event_id);
    if (a->total_period != b->total_period)
        return TD_COMPARE(b->total_period, a->total_period);
    return TD_COMPARE(a->id, b->id);
}

/* By node id, whether it is among its event's heaviest. */
static const bool *choose_heaviest(const struct td_call_tree *tree)
{
    struct td_heap *heap = tree->trace->heap;
    TD_VEC(struct candidate) ranked = {0};
    TD_VEC_EACH(node, &tree->nodes)
        if ((*node)->parent)
            TD_VEC_PUSH(heap, &ranked) =
                (struct candidate){(*node)->total_period, (*node)->event_id, (*node)->id};
    TD_VEC_SORT(&ranked, compare_candidates);

    bool *chosen = td_heap_zeroed(heap, tree->nodes.count);
    for (size_t i = 0; i < ranked.count; i++)
        chosen[ranked.items[i].id] =
            i < TD_MAX_TREE_NODES ||
            ranked.items[i - TD_MAX_TREE_NODES].event_id != ranked.items[i].event_id;
    return chosen;
}

static void write_node(struct td_trace *trace, const struct td_call_node *node)
{
    const struct td_call_label *label = node->label;
    TD_ADD_ROW(trace, profile_node, .period = node->self.period,
               .folded_period = node->folded_period, .samples = node->self.samples,
               .node_id = node->id, .parent_id = node->parent ? node->parent->id : TD_NULL,
               .event = label->event, .process = label->process, .library = label->library,
               .function = label->function);
}

void td_call_tree_write(struct td_call_tree *tree)
{
    if (!tree->nodes.count || td_heap_exceeded(tree->trace->heap, 0))
        return;
    sum_totals(tree);
    const bool *chosen = choose_heaviest(tree);
    for (size_t i = tree->nodes.count; i--;) {
        const struct td_call_node *node = tree->nodes.items[i];
        if (!node->parent || chosen[i]) {
            write_node(tree->trace, node);
        } else {
            td_weight_add(&node->parent->self, node->self);
            add_period(&node->parent->folded_period, node->self.period);
        }
    }
}
