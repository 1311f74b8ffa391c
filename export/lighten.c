#include "export/lighten.h"

#include <math.h>

#define LIGHT_CALLS "[light calls]" /* page/notes.js explains it */

/* What is known of a node, with its callees. */
struct node {
    double total[TD_SIDES];
    bool is_wanted;
    uint32_t root;
    double rank;   /* never above its caller's */
    uint32_t copy; /* the node that takes its weight */
    bool is_kept;
};

/* A caller's index is below those of its callees. */
static struct node *rank_nodes(const struct td_calls *profile, GHashTable *wanted)
{
    const struct td_call *calls = profile->nodes.items;
    struct node *nodes = g_new0(struct node, profile->nodes.count);
    for (size_t i = profile->nodes.count - 1; i > 0; i--) {
        struct node *node = &nodes[i], *caller = &nodes[calls[i].parent];
        node->is_wanted |= g_hash_table_contains(wanted, td_calls_text(profile, calls[i].name));
        caller->is_wanted |= node->is_wanted;
        for (int side = 0; side < TD_SIDES; side++) {
            node->total[side] += (double)calls[i].self[side];
            caller->total[side] += node->total[side];
        }
    }
    for (uint32_t i = 1; i < profile->nodes.count; i++) {
        struct node *node = &nodes[i];
        node->root = calls[i].parent ? nodes[calls[i].parent].root : i;
        for (int side = 0; side < TD_SIDES; side++)
            node->rank =
                fmax(node->rank, node->total[side] / fmax(nodes[node->root].total[side], 1));
        node->rank += node->is_wanted;
    }
    return nodes;
}

/* Among equals a caller comes first, so no call is kept without its caller. */
static int highest_rank_first(const void *a, const void *b)
{
    const struct node *first = *(struct node *const *)a, *second = *(struct node *const *)b;
    int order = TD_COMPARE(second->rank, first->rank);
    return order ? order : TD_COMPARE(first, second);
}

static void choose_nodes(struct node *nodes, size_t count, size_t most)
{
    g_autoptr(GPtrArray) ranking = g_ptr_array_new();
    for (size_t i = 1; i < count; i++)
        g_ptr_array_add(ranking, &nodes[i]);
    g_ptr_array_sort(ranking, highest_rank_first);
    for (guint i = 0; i < MIN(most, ranking->len); i++)
        ((struct node *)ranking->pdata[i])->is_kept = true;
}

static uint32_t copy_call(struct td_calls *copy, uint32_t caller, const struct td_calls *profile,
                          const struct td_call *call)
{
    const struct td_position *at = td_calls_position_at(profile, call->position);
    uint32_t position =
        td_calls_position(copy, td_calls_text(profile, at->file), at->line, at->is_inlined);
    return td_calls_child_at(copy, caller, td_calls_name(copy, td_calls_text(profile, call->name)),
                             position, 1);
}

struct td_calls *td_calls_lighten(const struct td_calls *profile, size_t most, GHashTable *wanted)
{
    g_autofree struct node *nodes = rank_nodes(profile, wanted);
    choose_nodes(nodes, profile->nodes.count, most);
    struct td_calls *copy = td_calls_new();
    memcpy(copy->losses, profile->losses, sizeof copy->losses);
    TD_VEC_EACH(event, &profile->events) {
        nodes[event->root].is_kept = true;
        nodes[event->root].copy = td_calls_root(copy, event->name, TD_CANDIDATE, 0);
        memcpy(copy->events.items[copy->events.count - 1].runs, event->runs, sizeof event->runs);
    }
    for (size_t i = 1; i < profile->nodes.count; i++) {
        const struct td_call *call = &profile->nodes.items[i];
        const struct node *caller = &nodes[call->parent];
        if (call->parent && nodes[i].is_kept)
            nodes[i].copy = copy_call(copy, caller->copy, profile, call);
        else if (call->parent)
            nodes[i].copy = caller->is_kept ? td_calls_child(copy, caller->copy,
                                                             td_calls_name(copy, LIGHT_CALLS))
                                            : caller->copy;
        for (int side = 0; side < TD_SIDES; side++)
            td_calls_add(copy, nodes[i].copy, (enum td_side)side, call->self[side]);
    }
    td_calls_finish(copy);
    return copy;
}
