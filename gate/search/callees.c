#include "gate/search/callees.h"

#include <math.h>

/* Shares of the function's growth. */
#define MOST 0.5
#define BY_FAR_MOST 0.75
#define NEARLY_ALL 0.9

#define SAME_PACE 0.5    /* of a callee's rate of growth, for the rest to have grown with it */
#define LEAST_STEADY 0.2 /* of the function, to show that two callees grew by themselves */
#define CHANCE 0.01

/* What the tree has under a function. A stack counts from its innermost call of that function on,
 * or else each function of a recursion would account for the others. */
struct below {
    const struct td_profiles *profiles;
    guint function;
    guint *call;                    /* by node: that innermost call, or TD_TOP */
    struct td_amount *total, *self; /* by function */
};

static void sum_below(struct below *below)
{
    const struct td_profiles *profiles = below->profiles;
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        below->call[id] = node->function == below->function ? id : below->call[node->parent];
    }
    g_autofree struct td_amount *totals = g_new0(struct td_amount, profiles->nodes->len);
    for (guint id = profiles->nodes->len - 1; id > TD_TOP; id--) {
        const struct td_node *node = td_node_at(profiles, id);
        if (below->call[id] == TD_TOP || below->call[id] == id)
            continue;
        totals[id] = td_plus(totals[id], node->self);
        totals[node->parent] = td_plus(totals[node->parent], totals[id]);
        below->self[node->function] = td_plus(below->self[node->function], node->self);
        if (node->outer_call < below->call[id])
            below->total[node->function] = td_plus(below->total[node->function], totals[id]);
    }
}

static bool rest_clearly_grew(const struct below *below, guint callee)
{
    const struct td_profiles *profiles = below->profiles;
    g_autofree bool *rest = td_no_nodes(profiles);
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        rest[id] = below->call[id] == id || (rest[node->parent] && node->function != callee);
    }
    g_autofree double *values = td_node_values(profiles, rest);
    return td_growth_of(profiles->runs, values).chance < CHANCE;
}

/* If the rest grew at the callee's pace, the function does more of everything. */
static bool is_one_callees(const struct below *below, struct td_amount whole)
{
    guint callee = td_grew_most(below->profiles, below->total, TD_TOP);
    struct td_amount part = below->total[callee];
    double share = td_gain(part) / td_gain(whole);
    return share >= NEARLY_ALL ||
           (share >= MOST && td_lags(td_minus(whole, part), part, SAME_PACE)) ||
           (share >= BY_FAR_MOST && !rest_clearly_grew(below, callee));
}

static bool is_two_callees(const struct below *below, struct td_amount whole)
{
    guint first = td_grew_most(below->profiles, below->self, TD_TOP);
    struct td_amount both =
        td_plus(below->self[first], below->self[td_grew_most(below->profiles, below->self, first)]);
    struct td_amount rest = td_minus(whole, both);
    return td_gain(both) >= BY_FAR_MOST * td_gain(whole) &&
           rest.baseline >= LEAST_STEADY * whole.baseline && td_lags(rest, both, SAME_PACE);
}

/* Where the tree is cut short, any function whose callers are unknown may be under this one. */
static bool may_be_a_cut_callees(const struct below *below)
{
    const struct td_function *function = td_function_at(below->profiles, below->function);
    double most = MOST * td_gain(function->total);
    struct td_amount unseen =
        td_plus(td_minus(function->total, function->in_tree), below->self[TD_CUT_CALLEES]);
    for (guint id = TD_FIRST_FUNCTION; id < below->profiles->functions->len; id++) {
        const struct td_function *other = td_function_at(below->profiles, id);
        double cut = fmin(td_gain(unseen), td_gain(td_minus(other->total, other->in_tree)));
        bool is_deeper =
            other->total.candidate < function->total.candidate || td_gain(other->self) >= most;
        if (id != below->function && is_deeper && td_gain(below->total[id]) < most &&
            td_gain(below->total[id]) + cut >= most)
            return true;
    }
    return false;
}

bool td_growth_ends_at(const struct td_profiles *profiles, guint function)
{
    g_autofree guint *call = g_new0(guint, profiles->nodes->len);
    g_autofree struct td_amount *total = g_new0(struct td_amount, profiles->functions->len);
    g_autofree struct td_amount *self = g_new0(struct td_amount, profiles->functions->len);
    struct below below = {profiles, function, call, total, self};
    sum_below(&below);
    struct td_amount whole = td_function_at(profiles, function)->total;
    return !is_one_callees(&below, whole) && !is_two_callees(&below, whole) &&
           !may_be_a_cut_callees(&below);
}
