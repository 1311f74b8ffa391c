#include "gate/search/search.h"

#include "base/heap.h"
#include "gate/search/callees.h"
#include "gate/search/callers.h"
#include "gate/search/code.h"
#include "gate/search/skipped.h"
#include "gate/search/standing.h"

#include <math.h>

#define LEAST_ORIGIN 0.1 /* of the change: several may point at one caller */
#define MOST 0.5
#define NEARLY_ALL 0.85
#define CONTAINED 0.7 /* of a function's growth, for it to be part of another's */

struct hunt {
    const struct td_profiles *profiles;
    struct td_field field;
    double least_gain; /* of a suspect, without the collector */
    bool *collector;   /* its nodes */
    double collector_gain;
};

/* How much a cost grew at these nodes, or with NULL at all that the tree has. */
static double gain_at(const struct td_profiles *profiles, struct td_cost cost, const bool *nodes)
{
    double gain = 0;
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        if (node->function != cost.function || (nodes && !nodes[id]))
            continue;
        if (!cost.with_callees || node->outer_call == TD_TOP)
            gain += td_gain(cost.with_callees ? node->total : node->self);
    }
    return gain;
}

static bool is_within(const struct td_profiles *profiles, struct td_cost cost, const bool *nodes)
{
    return gain_at(profiles, cost, nodes) >= CONTAINED * td_gain(td_amount_of(profiles, cost));
}

/* Code that was split off its caller, or that has a name on one side only, seems to grow. */
static bool has_only_moved(const struct td_profiles *profiles, guint id)
{
    const struct td_function *function = td_function_at(profiles, id);
    if (function->is_named && function->total.baseline > 0)
        return false;
    double of_library = 0;
    for (guint i = TD_FIRST_FUNCTION; i < profiles->functions->len; i++)
        if (td_function_at(profiles, i)->library == function->library)
            of_library += td_gain(td_function_at(profiles, i)->self);
    guint caller = td_user_of(profiles, function->heaviest_node);
    return of_library < MOST * td_gain(function->self) ||
           (function->is_named && caller >= TD_FIRST_FUNCTION &&
            td_gain(td_function_at(profiles, caller)->total) <
                MOST * fmin(td_gain(function->total),
                            td_gain(td_node_at(profiles, function->heaviest_node)->total)));
}

/* With its callees a function must stand out against other work, or `main` would explain all. */
static bool is_origin_with_callees(const struct hunt *hunt, guint id)
{
    const struct td_function *function = td_function_at(hunt->profiles, id);
    if (!function->is_named || td_is_entry_point(function->name) ||
        td_gain(function->self) >= NEARLY_ALL * td_gain(function->total))
        return false;
    g_autofree double *values = td_function_values(hunt->profiles, id, true);
    struct td_standing standing = td_standing_of(&hunt->field, values);
    return standing.excess >= hunt->least_gain && !standing.is_alone &&
           td_growth_ends_at(hunt->profiles, id);
}

static int largest_cost_first(const void *a, const void *b, void *profiles)
{
    double first = td_gain(td_amount_of(profiles, *(const struct td_cost *)a));
    double second = td_gain(td_amount_of(profiles, *(const struct td_cost *)b));
    return TD_COMPARE(second, first);
}

/* Beyond the tree's cut a function's callers are unknown, so they are taken to be where the cut
 * part grew enough. */
static bool may_be_within(const struct td_profiles *profiles, struct td_cost cost,
                          const bool *nodes)
{
    double gain = td_gain(td_amount_of(profiles, cost));
    double cut = gain_at(profiles, (struct td_cost){TD_CUT_CALLEES, false}, nodes);
    return gain_at(profiles, cost, nodes) +
               CLAMP(cut, 0, fmax(gain - gain_at(profiles, cost, NULL), 0)) >=
           CONTAINED * gain;
}

static void drop_contained(const struct td_profiles *profiles, GArray *origins)
{
    for (guint i = 0; i < origins->len; i++) {
        struct td_cost outer = g_array_index(origins, struct td_cost, i);
        g_autofree bool *nodes = td_nodes_under(profiles, outer.function);
        for (guint j = origins->len - 1; outer.with_callees && j > i; j--)
            if (may_be_within(profiles, g_array_index(origins, struct td_cost, j), nodes))
                g_array_remove_index(origins, j);
    }
}

/* The costs in which the growth ends: an array of struct td_cost, the largest first. */
static GArray *find_origins(const struct hunt *hunt)
{
    const struct td_profiles *profiles = hunt->profiles;
    GArray *origins = g_array_new(false, false, sizeof(struct td_cost));
    for (guint id = TD_FIRST_FUNCTION; id < profiles->functions->len; id++) {
        const struct td_function *function = td_function_at(profiles, id);
        double gain = td_gain(function->total), own = td_gain(function->self);
        if (gain < hunt->least_gain || has_only_moved(profiles, id) ||
            is_within(profiles, (struct td_cost){id, true}, hunt->collector))
            continue;
        /* A function into which a callee was inlined grows, but not with its callees. */
        struct td_cost cost = {id, is_origin_with_callees(hunt, id)};
        if (cost.with_callees || (own >= hunt->least_gain && gain >= MOST * own))
            g_array_append_val(origins, cost);
    }
    g_array_sort_with_data(origins, largest_cost_first, (void *)profiles);
    drop_contained(profiles, origins);
    return origins;
}

static void clear_blame(void *blame)
{
    g_free(((struct td_blame *)blame)->values);
}

static struct td_blame *blame_at(const GArray *blames, guint index)
{
    return &g_array_index(blames, struct td_blame, index);
}

static int largest_blame_first(const void *a, const void *b, void *runs)
{
    double first = td_gain(td_growth_of(runs, ((const struct td_blame *)a)->values).amount);
    double second = td_gain(td_growth_of(runs, ((const struct td_blame *)b)->values).amount);
    return TD_COMPARE(second, first);
}

/* One for each function, the largest first. */
static GArray *find_blames(const struct hunt *hunt)
{
    GArray *runs = hunt->profiles->runs,
           *blames = g_array_new(false, false, sizeof(struct td_blame));
    g_array_set_clear_func(blames, clear_blame);
    g_autoptr(GArray) origins = find_origins(hunt);
    for (guint i = 0; i < origins->len; i++)
        td_find_blame(hunt->profiles, g_array_index(origins, struct td_cost, i), blames);
    for (guint i = 0; i < blames->len; i++)
        for (guint j = blames->len - 1; j > i; j--) {
            if (blame_at(blames, i)->function != blame_at(blames, j)->function)
                continue;
            for (guint run = 0; run < runs->len; run++)
                blame_at(blames, i)->values[run] += blame_at(blames, j)->values[run];
            g_array_remove_index(blames, j);
        }
    g_array_sort_with_data(blames, largest_blame_first, runs);
    return blames;
}

/* The collector works on threads of its own, for whoever allocates. */
static double collector_gain_of(const struct hunt *hunt, const bool *nodes)
{
    double its = 0, all = 0;
    for (guint id = TD_FIRST_FUNCTION; id < hunt->profiles->functions->len; id++)
        if (td_is_collected_allocation(td_function_at(hunt->profiles, id)->name)) {
            its += gain_at(hunt->profiles, (struct td_cost){id, true}, nodes);
            all += gain_at(hunt->profiles, (struct td_cost){id, true}, NULL);
        }
    return all > 0 && its > MOST * all ? hunt->collector_gain * fmin(its / all, 1) : 0;
}

/* Its excess is 0 unless it stands out. What a function is blamed for is seldom all that it added,
 * so it is shown with all its callees, unless another that is blamed is among those. */
static struct td_suspect judge(const struct hunt *hunt, const GArray *blames,
                               const struct td_blame *blame, double *excess)
{
    const struct td_profiles *profiles = hunt->profiles;
    g_autofree bool *nodes = td_nodes_under(profiles, blame->function);
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    bool has_rival_below = false;
    for (guint i = 0; i < blames->len; i++)
        if (blame_at(blames, i) != blame) {
            g_ptr_array_add(rivals, blame_at(blames, i)->values);
            has_rival_below |= nodes[blame_at(blames, i)->node] &&
                               !td_function_at(profiles, blame_at(blames, i)->function)->is_system;
        }
    struct td_field field = hunt->field;
    field.rivals = rivals;
    g_autofree double *totals = td_function_values(profiles, blame->function, true);
    struct td_standing part = td_standing_of(&field, blame->values);
    struct td_standing total = td_standing_of(&field, totals);
    bool is_caller = blame->function != blame->cost.function;
    bool shows_total = (is_caller || blame->cost.with_callees || part.excess == 0) &&
                       !has_rival_below && !total.is_alone && total.excess > 0 &&
                       td_function_at(profiles, blame->function)->is_named &&
                       td_gain(total.amount) >= CONTAINED * td_gain(part.amount) &&
                       td_gain(part.amount) >= MOST * MOST * td_gain(total.amount);
    struct td_standing shown = shows_total ? total : part;
    double collector = collector_gain_of(hunt, nodes);
    *excess = shown.excess >= hunt->least_gain ? shown.excess + collector : 0;
    return (struct td_suspect){.function = blame->function,
                               .node = blame->node,
                               .callee = is_caller ? blame->cost.function : TD_TOP,
                               .with_callees = shows_total || is_caller || blame->cost.with_callees,
                               .is_only_callee = is_caller && !shows_total,
                               .amount = shown.amount,
                               .collector = collector,
                               .is_alone = shown.is_alone};
}

static int largest_suspect_first(const void *a, const void *b)
{
    const struct td_suspect *suspects[] = {a, b};
    double first = td_gain(suspects[0]->amount) + suspects[0]->collector;
    double second = td_gain(suspects[1]->amount) + suspects[1]->collector;
    return TD_COMPARE(second, first);
}

static GArray *judge_all(const struct hunt *hunt, double change)
{
    GArray *suspects = g_array_new(false, false, sizeof(struct td_suspect));
    g_autoptr(GArray) blames = find_blames(hunt);

    for (guint i = 0; i < blames->len; i++) {
        double excess;
        struct td_suspect suspect = judge(hunt, blames, blame_at(blames, i), &excess);
        if (excess >= TD_LEAST_LEAD_SHARE * change)
            g_array_append_val(suspects, suspect);
    }
    g_array_sort(suspects, largest_suspect_first);
    td_allow_for_skipped_callers(hunt->profiles, suspects);
    return suspects;
}

static bool *find_collector(const struct td_profiles *profiles)
{
    bool *nodes = td_no_nodes(profiles);
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++)
        nodes[id] =
            td_is_collector(td_function_at(profiles, td_node_at(profiles, id)->function)->name);
    td_add_callees(profiles, nodes);
    return nodes;
}

static double *values_outside(const struct td_profiles *profiles, const bool *nodes)
{
    g_autofree bool *others = td_no_nodes(profiles);
    for (guint id = 0; id < profiles->nodes->len; id++)
        others[id] = !nodes[id];
    return td_node_values(profiles, others);
}

/* Noise could have raised any that is large enough, in its amount or in its share. */
static guint count_tests(const struct td_profiles *profiles, double least_gain)
{
    guint count = 0;
    for (guint id = TD_FIRST_FUNCTION; id < profiles->functions->len; id++)
        count += td_function_at(profiles, id)->total.candidate >= least_gain;
    return 2 * MAX(count, 1);
}

/* Whether nearly all of the cost is in functions that grew at about the pace of the whole. */
static bool grew_all_over(const struct td_profiles *profiles)
{
    struct td_amount whole = td_node_at(profiles, TD_TOP)->total;
    double lagging = 0;
    for (guint id = TD_FIRST_FUNCTION; id < profiles->functions->len; id++)
        if (td_lags(td_function_at(profiles, id)->self, whole, MOST * MOST))
            lagging += td_function_at(profiles, id)->self.baseline;
    return lagging < MOST * MOST * whole.baseline;
}

static enum td_search_miss explain_miss(const struct hunt *hunt, double change)
{
    if (grew_all_over(hunt->profiles))
        return TD_MISS_ALL_OVER;
    return hunt->collector_gain > MOST * change ? TD_MISS_COLLECTOR : TD_MISS_NOISE;
}

GArray *td_find_suspects(const struct td_profiles *profiles, struct td_search search,
                         enum td_search_miss *miss)
{
    *miss = TD_MISS_NO_GROWTH;
    if (td_gain(td_node_at(profiles, TD_TOP)->total) < TD_LEAST_LEAD_SHARE * search.change)
        return g_array_new(false, false, sizeof(struct td_suspect));
    g_autofree bool *collector = find_collector(profiles);
    g_autofree double *collected = td_node_values(profiles, collector);
    g_autofree double *whole = values_outside(profiles, collector);
    g_autoptr(GPtrArray) no_rivals = g_ptr_array_new();
    double collector_gain = fmax(td_gain(td_growth_of(profiles->runs, collected).amount), 0);
    double least_gain =
        LEAST_ORIGIN * fmax(search.change - collector_gain, TD_LEAST_LEAD_SHARE * search.change);
    double chance = TD_FALSE_LEAD_RATE / count_tests(profiles, least_gain);
    struct hunt hunt = {.profiles = profiles,
                        .field = {profiles->runs, whole, no_rivals, chance, search.is_time},
                        .least_gain = least_gain,
                        .collector = collector,
                        .collector_gain = collector_gain};
    GArray *suspects = judge_all(&hunt, search.change);
    if (suspects->len == 0)
        *miss = explain_miss(&hunt, search.change);
    return suspects;
}
