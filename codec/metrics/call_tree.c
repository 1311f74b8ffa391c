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
TD_TABLE(profile_node, TD_BUNDLES, NODE_COLUMNS);

struct stack {
    struct stack *next; /* of the same node */
    struct td_weight weight;
    uint64_t number;
    uint32_t depth;
    uint32_t functions[];
};

struct td_call_node {
    struct stack *first, *last; /* those that pass through it, until its callees take them */
    struct td_weight self, total;
    int64_t folded_period;
    uint32_t label, parent, depth, event_id; /* a root has depth 0 and no parent */
    bool is_stored;
};

/* A node in the contest for its event's places. */
struct candidate {
    int64_t total_period;
    uint64_t first_stack;
    uint32_t id;
};

struct contest {
    struct td_call_tree *tree;
    uint32_t *latest_node; /* by label */
    GSequence *candidates; /* the best first */
};

uint32_t td_call_tree_function(struct td_call_tree *tree, const struct td_call_label *label)
{
    TD_VEC_PUSH(tree->trace->heap, &tree->labels) = label;
    return (uint32_t)tree->labels.count - 1;
}

static uint32_t add_node(struct td_call_tree *tree, struct td_call_node node)
{
    TD_VEC_PUSH(tree->trace->heap, &tree->nodes) = node;
    return (uint32_t)tree->nodes.count - 1;
}

uint32_t td_call_tree_root(struct td_call_tree *tree, uint32_t event_id,
                           const struct td_call_label *label)
{
    return add_node(tree, (struct td_call_node){.label = td_call_tree_function(tree, label),
                                                .event_id = event_id});
}

static void append(struct td_call_node *node, struct stack *stack)
{
    stack->next = NULL;
    *(node->last ? &node->last->next : &node->first) = stack;
    node->last = stack;
    td_weight_add(&node->total, stack->weight);
}

uint32_t *td_call_tree_add(struct td_call_tree *tree, uint32_t root, size_t depth,
                           struct td_weight weight)
{
    struct stack *stack =
        td_arena_alloc(&tree->trace->arena, sizeof *stack + depth * sizeof *stack->functions);
    *stack =
        (struct stack){.weight = weight, .number = tree->stack_count++, .depth = (uint32_t)depth};
    append(&tree->nodes.items[root], stack);
    return stack->functions;
}

static int compare_candidates(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const struct candidate *a = left, *b = right;
    if (a->total_period != b->total_period)
        return TD_COMPARE(b->total_period, a->total_period);
    return TD_COMPARE(a->first_stack, b->first_stack);
}

static void enter_contest(struct contest *contest, uint32_t id)
{
    const struct td_call_node *node = &contest->tree->nodes.items[id];
    struct candidate candidate = {node->total.period, node->first->number, id};
    g_sequence_insert_sorted(contest->candidates, g_memdup2(&candidate, sizeof candidate),
                             compare_candidates, NULL);
    if (g_sequence_get_length(contest->candidates) > TD_MAX_TREE_NODES)
        g_sequence_remove(g_sequence_iter_prev(g_sequence_get_end_iter(contest->candidates)));
}

/* Gives the node its place, and its stacks to its callees, which become candidates. */
static void keep_node(struct contest *contest, uint32_t id)
{
    struct td_call_tree *tree = contest->tree;
    uint32_t first_callee = (uint32_t)tree->nodes.count, depth = tree->nodes.items[id].depth;
    tree->nodes.items[id].is_stored = true;
    for (struct stack *stack = tree->nodes.items[id].first, *next = NULL; stack; stack = next) {
        next = stack->next;
        if (stack->depth == depth) {
            td_weight_add(&tree->nodes.items[id].self, stack->weight);
            continue;
        }
        uint32_t label = stack->functions[depth], *callee = &contest->latest_node[label];
        if (*callee < first_callee)
            *callee = add_node(
                tree, (struct td_call_node){.label = label, .parent = id, .depth = depth + 1});
        append(&tree->nodes.items[*callee], stack);
    }
    for (uint32_t callee = first_callee; callee < tree->nodes.count; callee++)
        enter_contest(contest, callee);
}

static void keep_heaviest(struct contest *contest)
{
    for (int kept = 0; kept < TD_MAX_TREE_NODES && !g_sequence_is_empty(contest->candidates);
         kept++) {
        GSequenceIter *best = g_sequence_get_begin_iter(contest->candidates);
        uint32_t id = ((const struct candidate *)g_sequence_get(best))->id;
        g_sequence_remove(best);
        keep_node(contest, id);
    }
    g_sequence_remove_range(g_sequence_get_begin_iter(contest->candidates),
                            g_sequence_get_end_iter(contest->candidates));
}

static int compare_events(const void *left, const void *right)
{
    const struct td_call_node *a = left, *b = right;
    return a->event_id != b->event_id ? TD_COMPARE(a->event_id, b->event_id)
                                      : TD_COMPARE(a->label, b->label);
}

static void choose_nodes(struct td_call_tree *tree)
{
    struct td_heap *heap = tree->trace->heap;
    struct contest contest = {tree, td_heap_zeroed(heap, tree->labels.count * sizeof(uint32_t)),
                              g_sequence_new(g_free)};
    uint32_t root_count = (uint32_t)tree->nodes.count;
    TD_VEC_SORT(&tree->nodes, compare_events);
    for (uint32_t root = 0; root < root_count && !td_heap_exceeded(heap, 0); root++) {
        keep_node(&contest, root);
        if (root + 1 == root_count ||
            tree->nodes.items[root + 1].event_id != tree->nodes.items[root].event_id)
            keep_heaviest(&contest);
    }
    g_sequence_free(contest.candidates);
}

static void write_node(const struct td_call_tree *tree, size_t id)
{
    const struct td_call_node *node = &tree->nodes.items[id];
    const struct td_call_label *label = tree->labels.items[node->label];
    TD_ADD_ROW(tree->trace, profile_node, .period = node->self.period,
               .folded_period = node->folded_period, .samples = node->self.samples,
               .node_id = (int64_t)id, .parent_id = node->depth ? node->parent : TD_NULL,
               .event = label->event, .process = label->process, .library = label->library,
               .function = label->function);
}

static void fold(struct td_call_node *caller, struct td_weight weight)
{
    td_weight_add(&caller->self, weight);
    if (__builtin_add_overflow(caller->folded_period, weight.period, &caller->folded_period))
        caller->folded_period = INT64_MAX;
}

void td_call_tree_write(struct td_call_tree *tree)
{
    choose_nodes(tree);
    for (size_t id = tree->nodes.count; id--;) {
        const struct td_call_node *node = &tree->nodes.items[id];
        if (node->is_stored)
            write_node(tree, id);
        else if (node->depth)
            fold(&tree->nodes.items[node->parent], node->total);
    }
}
