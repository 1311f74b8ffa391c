#include "gate/search/skipped.h"

#define LEAF 0.9       /* of a function's cost that is its own; interrupts add the rest */
#define ONE_PLACE 0.6  /* of a leaf's growth */
#define CHANCE 0.005   /* for each function beside it */
#define SAME_PACE 0.75 /* of the leaf's, for a function whose growth explains nothing by itself */
#define CLEAR_PACE 2   /* for one that may as well be a second regression */

static struct td_suspect *suspect_at(const GArray *suspects, guint index)
{
    return &g_array_index(suspects, struct td_suspect, index);
}

/* Past the end if the function is no suspect. */
static guint place_among(const GArray *suspects, guint function)
{
    guint place = 0;
    while (place < suspects->len && suspect_at(suspects, place)->function != function)
        place++;
    return place;
}

/* The node that has most of a leaf's growth. TD_TOP if none has, or the function is no leaf. */
static guint find_leaf_node(const struct td_profiles *profiles, guint function)
{
    const struct td_function *leaf = td_function_at(profiles, function);
    if (leaf->self.candidate < LEAF * leaf->total.candidate)
        return TD_TOP;
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        if (node->function == function && node->parent != TD_TOP &&
            td_gain(node->self) >= ONE_PLACE * td_gain(leaf->self))
            return id;
    }
    return TD_TOP;
}

/* The loop around more calls runs more too, at least at the pace of the leaf, which has other
 * callers. What is new is no evidence, since it has no pace. */
static bool grew_as_caller(const struct td_profiles *profiles, const struct td_node *node,
                           const struct td_node *leaf, double pace)
{
    const struct td_function *function = td_function_at(profiles, node->function);
    if (node->parent != leaf->parent || node->function == leaf->function || !function->is_named ||
        function->is_system || node->self.baseline == 0 || leaf->self.baseline == 0 ||
        td_lags(node->self, leaf->self, pace))
        return false;
    g_autofree double *values = td_function_values(profiles, node->function, false);
    return td_growth_of(profiles->runs, values).chance < CHANCE;
}

/* TD_TOP unless exactly one node beside the leaf's grew so. */
static guint find_caller_node(const struct td_profiles *profiles, const GArray *suspects,
                              guint leaf_node)
{
    guint found = TD_TOP, count = 0;
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        bool is_suspect = place_among(suspects, node->function) < suspects->len;
        if (grew_as_caller(profiles, node, td_node_at(profiles, leaf_node),
                           is_suspect ? CLEAR_PACE : SAME_PACE)) {
            found = id;
            count++;
        }
    }
    return count == 1 ? found : TD_TOP;
}

static void blame_caller(const struct td_profiles *profiles, GArray *suspects, guint place,
                         guint leaf_node, guint caller_node)
{
    const struct td_node *leaf = td_node_at(profiles, leaf_node);
    guint caller = td_node_at(profiles, caller_node)->function;
    guint own_place = place_among(suspects, caller);
    if (own_place == suspects->len) {
        *suspect_at(suspects, place) = (struct td_suspect){.function = caller,
                                                           .node = caller_node,
                                                           .callee = leaf->function,
                                                           .with_callees = true,
                                                           .is_only_callee = true,
                                                           .amount = leaf->self,
                                                           .is_caller_in_doubt = true};
    } else if (own_place > place) {
        struct td_suspect suspect = *suspect_at(suspects, own_place);
        g_array_remove_index(suspects, own_place);
        g_array_insert_val(suspects, place, suspect);
    }
}

void td_allow_for_skipped_callers(const struct td_profiles *profiles, GArray *suspects)
{
    for (guint i = 0; profiles->by_frame_pointers && i < suspects->len; i++) {
        struct td_suspect *suspect = suspect_at(suspects, i);
        guint leaf_node = find_leaf_node(profiles, suspect->callee == TD_TOP ? suspect->function
                                                                             : suspect->callee);
        if (leaf_node == TD_TOP)
            continue;
        /* A caller further up is right whichever frame is missing below it. */
        const struct td_node *parent =
            td_node_at(profiles, td_node_at(profiles, leaf_node)->parent);
        if (suspect->callee != TD_TOP && suspect->function != parent->function)
            continue;
        suspect->is_caller_in_doubt = true;
        guint caller_node = find_caller_node(profiles, suspects, leaf_node);
        if (caller_node != TD_TOP)
            blame_caller(profiles, suspects, i, leaf_node, caller_node);
    }
}
