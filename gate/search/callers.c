#include "gate/search/callers.h"

#include <math.h>

/* Shares of a cost's growth. */
#define LEAST_SEEN 0.4 /* whose callers the tree must have */
#define ONE_CALLER 0.6
#define TWO_CALLERS 0.8

/* Shares of its baseline that the other callers must have to tell anything. */
#define LEAST_OTHERS 0.03
#define LEAST_OTHERS_OF_SYSTEM 0.1
#define LEAST_OTHERS_IF_SKIPPED 0.25

/* Of the rate of growth under the one caller, for the others to count as steady. */
#define STEADY_PACE (1.0 / 3)
#define STEADY_PACE_OF_SYSTEM 0.5
#define MOST_RATE 3 /* taken for a call that is new, or all but */
#define CHANCE 0.05

/* One of the cost's nodes, and how far up its stack the search has come. */
struct call {
    guint node, reached;
    struct td_amount amount;
};

struct climb {
    const struct td_profiles *profiles;
    struct td_cost cost;
    GArray *calls;          /* of struct call: those under the chain of callers so far */
    bool *is_passed;        /* by function: it is on that chain */
    bool has_left_function; /* the chain has a caller */
};

static struct call *call_at(const struct climb *climb, guint index)
{
    return &g_array_index(climb->calls, struct call, index);
}

static guint caller_of(const struct climb *climb, const struct call *call)
{
    return td_node_at(climb->profiles, call->reached)->function;
}

static void find_calls(struct climb *climb)
{
    for (guint id = TD_TOP + 1; id < climb->profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(climb->profiles, id);
        struct call call = {id, id, climb->cost.with_callees ? node->total : node->self};
        if (node->function == climb->cost.function &&
            !(climb->cost.with_callees && node->outer_call != TD_TOP))
            g_array_append_val(climb->calls, call);
    }
}

static void keep_calls(struct climb *climb, guint caller, bool are_its)
{
    guint kept = 0;
    for (guint i = 0; i < climb->calls->len; i++)
        if ((caller_of(climb, call_at(climb, i)) == caller) == are_its)
            *call_at(climb, kept++) = *call_at(climb, i);
    g_array_set_size(climb->calls, kept);
}

/* Moves each call up to its next caller, past system code and recursion. Returns their amounts by
 * caller, in an array to free. A stack that was cut short tells nothing, and is dropped. */
static struct td_amount *step_up(struct climb *climb, struct td_amount *all)
{
    struct td_amount *amounts = g_new0(struct td_amount, climb->profiles->functions->len);
    *all = (struct td_amount){0};
    for (guint i = 0; i < climb->calls->len; i++) {
        struct call *call = call_at(climb, i);
        while (climb->is_passed[caller_of(climb, call)] ||
               td_function_at(climb->profiles, caller_of(climb, call))->is_system)
            call->reached = td_node_at(climb->profiles, call->reached)->parent;
        guint caller = caller_of(climb, call);
        amounts[caller] = td_plus(amounts[caller], call->amount);
        if (caller != TD_CUT_CALLERS)
            *all = td_plus(*all, call->amount);
    }
    keep_calls(climb, TD_CUT_CALLERS, false);
    return amounts;
}

static double *values_of(const struct climb *climb, guint caller, bool are_its)
{
    g_autofree bool *nodes = td_no_nodes(climb->profiles);
    for (guint i = 0; i < climb->calls->len; i++)
        nodes[call_at(climb, i)->node] = (caller_of(climb, call_at(climb, i)) == caller) == are_its;
    if (climb->cost.with_callees)
        td_add_callees(climb->profiles, nodes);
    return td_node_values(climb->profiles, nodes);
}

/* Callers with few samples may seem steady by chance. So they must clearly fall short of what they
 * would cost if the function itself were slower. It spoils `others`, which are by run. */
static bool are_steady(const GArray *runs, double *others, struct td_amount its)
{
    struct td_amount amount = td_growth_of(runs, others).amount;
    if (amount.baseline <= LEAST_OTHERS * (amount.baseline + its.baseline) ||
        !td_lags(amount, its, STEADY_PACE))
        return false;
    double factor = 1 + (1 - STEADY_PACE) * fmin(td_gain(its) / its.baseline, MOST_RATE);
    for (guint i = 0; i < runs->len; i++)
        others[i] *= td_run_at(runs, i)->role == TD_STORED_BASELINE ? -factor : -1;
    return td_growth_of(runs, others).chance < CHANCE;
}

/* How much of a function's baseline the trees do not show. */
static double cut_from(const struct td_profiles *profiles, guint id)
{
    g_autofree bool *nodes = td_nodes_under(profiles, id);
    double cut = td_function_at(profiles, id)->total.baseline -
                 td_function_at(profiles, id)->in_tree.baseline;
    for (guint node = 0; node < profiles->nodes->len; node++)
        if (nodes[node] && td_node_at(profiles, node)->function == TD_CUT_CALLEES)
            cut += td_node_at(profiles, node)->self.baseline;
    return cut;
}

/* Frame pointers put a function's first and last instructions under its caller's caller. That looks
 * like a second caller, and stays steady when the function gets slower. */
static bool others_may_be_its_own(const struct climb *climb, guint caller, struct td_amount its)
{
    const struct td_profiles *profiles = climb->profiles;
    g_autofree bool *is_above = td_no_nodes(profiles);
    for (guint i = 0; i < climb->calls->len; i++)
        if (caller_of(climb, call_at(climb, i)) == caller)
            is_above[td_node_at(profiles, call_at(climb, i)->reached)->parent] = true;
    double above = 0, elsewhere = 0;
    for (guint i = 0; i < climb->calls->len; i++) {
        const struct call *call = call_at(climb, i);
        if (caller_of(climb, call) != caller)
            *(is_above[call->reached] ? &above : &elsewhere) += call->amount.baseline;
    }
    double all = its.baseline + above + elsewhere;
    return profiles->by_frame_pointers && above < LEAST_OTHERS_IF_SKIPPED * all &&
           elsewhere <= LEAST_OTHERS * all;
}

/* The other callers may all be beyond the cut. What the function costs there is theirs, if that is
 * too much to be this caller's. */
static bool others_are_steady(const struct climb *climb, guint caller, struct td_amount its)
{
    const struct td_profiles *profiles = climb->profiles;
    const struct td_function *function = td_function_at(profiles, climb->cost.function);
    g_autofree double *seen = values_of(climb, caller, false);
    if (!others_may_be_its_own(climb, caller, its) && are_steady(profiles->runs, seen, its))
        return true;
    double cut = function->total.baseline - function->in_tree.baseline;
    if (climb->has_left_function || cut <= LEAST_OTHERS * function->total.baseline ||
        cut <= 2 * cut_from(profiles, caller))
        return false;
    g_autofree double *rest =
        td_function_values(profiles, climb->cost.function, climb->cost.with_callees);
    g_autofree double *own = values_of(climb, caller, true);
    for (guint i = 0; i < profiles->runs->len; i++)
        rest[i] -= own[i];
    return are_steady(profiles->runs, rest, its);
}

static guint node_that_grew_most(const struct climb *climb)
{
    g_autofree double *gains = g_new0(double, climb->profiles->nodes->len);
    guint best = TD_TOP;
    for (guint i = 0; i < climb->calls->len; i++)
        gains[call_at(climb, i)->reached] += td_gain(call_at(climb, i)->amount);
    for (guint i = 0; i < climb->calls->len; i++)
        if (best == TD_TOP || gains[call_at(climb, i)->reached] > gains[best])
            best = call_at(climb, i)->reached;
    return best;
}

static void follow(struct climb *climb, guint caller, bool is_blamed, struct td_blame *blame)
{
    keep_calls(climb, caller, true);
    climb->is_passed[caller] = climb->has_left_function = true;
    if (!is_blamed)
        return;
    g_free(blame->values);
    *blame = (struct td_blame){caller, node_that_grew_most(climb), climb->cost,
                               values_of(climb, caller, true)};
}

/* A sole caller tells nothing, but one further up may. */
static void climb_on(struct climb *climb, double least_gain, struct td_blame *blame)
{
    while (true) {
        struct td_amount all;
        g_autofree struct td_amount *amounts = step_up(climb, &all);
        guint caller = td_grew_most(climb->profiles, amounts, TD_TOP);
        double gain = td_gain(amounts[caller]);
        if (caller == TD_TOP || gain < ONE_CALLER * td_gain(all) || gain < least_gain)
            return;
        follow(climb, caller, others_are_steady(climb, caller, amounts[caller]), blame);
    }
}

static void blame_user(const struct climb *from, guint user, double gain, GArray *blames)
{
    g_autoptr(GArray) calls = g_array_copy(from->calls);
    g_autofree bool *is_passed = g_new0(bool, from->profiles->functions->len);
    struct climb climb = {from->profiles, from->cost, calls, is_passed, false};
    struct td_blame blame = {0};
    follow(&climb, user, true, &blame);
    climb_on(&climb, LEAST_SEEN * gain, &blame);
    g_array_append_val(blames, blame);
}

/* False if the system's code grew under all its users, or they are not known. */
static bool blame_users(struct climb *climb, double least_gain, GArray *blames)
{
    struct td_amount all;
    g_autofree struct td_amount *amounts = step_up(climb, &all);
    guint first = td_grew_most(climb->profiles, amounts, TD_TOP),
          second = td_grew_most(climb->profiles, amounts, first);
    if (first == TD_TOP || td_gain(all) < least_gain)
        /* With no user above it, all of a thread may be under it. */
        return climb->cost.with_callees;
    struct td_amount one = amounts[first], two = td_plus(one, amounts[second]);
    double least_others = LEAST_OTHERS_OF_SYSTEM * all.baseline;
    bool is_one = td_gain(one) >= ONE_CALLER * td_gain(all) &&
                  (all.baseline - one.baseline <= least_others ||
                   td_lags(td_minus(all, one), one, STEADY_PACE_OF_SYSTEM));
    bool is_two = !is_one && second != TD_TOP && td_gain(two) >= TWO_CALLERS * td_gain(all) &&
                  (two.baseline == 0 || (all.baseline - two.baseline > least_others &&
                                         td_lags(td_minus(all, two), two, STEADY_PACE_OF_SYSTEM)));
    if (is_one || is_two)
        blame_user(climb, first, td_gain(one), blames);
    if (is_two)
        blame_user(climb, second, td_gain(amounts[second]), blames);
    return is_one || is_two;
}

void td_find_blame(const struct td_profiles *profiles, struct td_cost cost, GArray *blames)
{
    const struct td_function *function = td_function_at(profiles, cost.function);
    double least_gain = LEAST_SEEN * td_gain(td_amount_of(profiles, cost));
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
    g_autofree bool *is_passed = g_new0(bool, profiles->functions->len);
    struct climb climb = {profiles, cost, calls, is_passed, false};
    is_passed[cost.function] = true;
    find_calls(&climb);
    struct td_blame blame = {cost.function, node_that_grew_most(&climb), cost, NULL};
    if (function->is_system && blame_users(&climb, least_gain, blames))
        return;
    blame.values = td_function_values(profiles, cost.function, cost.with_callees);
    if (!function->is_system)
        climb_on(&climb, least_gain, &blame);
    g_array_append_val(blames, blame);
}
