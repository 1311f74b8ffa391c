#include "gate/search/profiles.h"

#include "codec/metrics/names.h"
#include "codec/metrics/profile.h"
#include "gate/search/code.h"

struct function_cost {
    guint run;
    double self, total;
};

struct node_cost {
    guint run, node;
    double self;
};

static void clear_function(void *function)
{
    g_array_unref(((struct td_function *)function)->costs);
}

struct td_profiles *td_profiles_new(GArray *runs)
{
    struct td_profiles *profiles = g_new(struct td_profiles, 1);
    *profiles = (struct td_profiles){
        .runs = g_array_ref(runs),
        .functions = g_array_new(false, false, sizeof(struct td_function)),
        .nodes = g_array_new(false, true, sizeof(struct td_node)),
        .node_costs = g_array_new(false, false, sizeof(struct node_cost)),
        .function_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .node_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .texts = g_string_chunk_new(4096)};
    g_array_set_clear_func(profiles->functions, clear_function);
    for (guint i = 0; i < runs->len; i++)
        profiles->side_weight += td_run_at(runs, i)->weight / 2;
    g_array_set_size(profiles->nodes, 1);
    td_profiles_function(profiles, "", "[top]");
    td_profiles_function(profiles, "", "[cut short]");
    td_profiles_function(profiles, TD_MISSING_CALLERS, TD_MISSING_CALLERS);
    return profiles;
}

void td_profiles_free(struct td_profiles *profiles)
{
    g_array_unref(profiles->runs);
    g_array_unref(profiles->functions);
    g_array_unref(profiles->nodes);
    g_array_unref(profiles->node_costs);
    g_hash_table_unref(profiles->function_ids);
    g_hash_table_unref(profiles->node_ids);
    g_string_chunk_free(profiles->texts);
    g_free(profiles);
}

/* Takes the key. A new one gets the id `next`. */
static guint id_of(GHashTable *ids, char *key, guint next)
{
    void *known;
    if (g_hash_table_lookup_extended(ids, key, NULL, &known)) {
        g_free(key);
        return GPOINTER_TO_UINT(known);
    }
    g_hash_table_insert(ids, key, GUINT_TO_POINTER(next));
    return next;
}

guint td_profiles_function(struct td_profiles *profiles, const char *library, const char *name)
{
    /* A library's name has no slash. */
    guint id = id_of(profiles->function_ids, g_strconcat(library, "/", name, NULL),
                     profiles->functions->len);
    if (id == profiles->functions->len) {
        struct td_function function = {
            .library = g_string_chunk_insert_const(profiles->texts, library),
            .name = g_string_chunk_insert_const(profiles->texts, name),
            .is_named = id >= TD_FIRST_FUNCTION && !g_str_equal(name, TD_UNKNOWN_NAME),
            .is_system = td_is_system_code(library, name),
            .costs = g_array_new(false, false, sizeof(struct function_cost))};
        g_array_append_val(profiles->functions, function);
    }
    return id;
}

guint td_profiles_node(struct td_profiles *profiles, guint parent, guint function)
{
    guint id =
        id_of(profiles->node_ids, g_strdup_printf("%u %u", parent, function), profiles->nodes->len);
    if (id == profiles->nodes->len) {
        struct td_node node = {.function = function,
                               .parent = parent,
                               .depth = td_node_at(profiles, parent)->depth + 1};
        g_array_append_val(profiles->nodes, node);
    }
    return id;
}

static void add_to_mean(const struct td_profiles *profiles, struct td_amount *mean, guint index,
                        double value)
{
    const struct td_weighted_run *run = td_run_at(profiles->runs, index);
    *(run->role == TD_STORED_BASELINE ? &mean->baseline : &mean->candidate) +=
        value * run->weight / profiles->side_weight;
}

void td_profiles_add_to_function(struct td_profiles *profiles, guint function, guint run,
                                 double self, double total)
{
    struct td_function *to = td_function_at(profiles, function);
    g_array_append_vals(to->costs, &(struct function_cost){run, self, total}, 1);
    add_to_mean(profiles, &to->self, run, self);
    add_to_mean(profiles, &to->total, run, total);
}

void td_profiles_add_to_node(struct td_profiles *profiles, guint node, guint run, double self)
{
    if (self <= 0)
        return;
    g_array_append_vals(profiles->node_costs, &(struct node_cost){run, node, self}, 1);
    add_to_mean(profiles, &td_node_at(profiles, node)->self, run, self);
}

static void place_node(struct td_profiles *profiles, guint id)
{
    struct td_node *node = td_node_at(profiles, id);
    struct td_function *function = td_function_at(profiles, node->function);
    node->outer_call = function->heaviest_node == TD_TOP ? TD_TOP : node->parent;
    while (node->outer_call != TD_TOP &&
           td_node_at(profiles, node->outer_call)->function != node->function)
        node->outer_call = td_node_at(profiles, node->outer_call)->parent;
    if (node->outer_call == TD_TOP)
        function->in_tree = td_plus(function->in_tree, node->total);
    if (function->heaviest_node == TD_TOP ||
        td_both_sides(node->total) >
            td_both_sides(td_node_at(profiles, function->heaviest_node)->total))
        function->heaviest_node = id;
}

void td_profiles_finish(struct td_profiles *profiles)
{
    for (guint id = 0; id < profiles->functions->len; id++) {
        td_function_at(profiles, id)->in_tree = (struct td_amount){0};
        td_function_at(profiles, id)->heaviest_node = TD_TOP;
    }
    for (guint id = 0; id < profiles->nodes->len; id++)
        td_node_at(profiles, id)->total = td_node_at(profiles, id)->self;
    for (guint id = profiles->nodes->len - 1; id > TD_TOP; id--) {
        struct td_node *node = td_node_at(profiles, id);
        struct td_node *parent = td_node_at(profiles, node->parent);
        parent->total = td_plus(parent->total, node->total);
    }
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++)
        place_node(profiles, id);
}

void td_profiles_rename(struct td_profiles *profiles, guint from, guint to)
{
    struct td_function *old = td_function_at(profiles, from), *new = td_function_at(profiles, to);
    new->old_name = g_str_equal(old->name, new->name) ? NULL : old->name;
    new->self = td_plus(new->self, old->self);
    new->total = td_plus(new->total, old->total);
    g_array_append_vals(new->costs, old->costs->data, old->costs->len);
    old->self = old->total = (struct td_amount){0};
    g_array_set_size(old->costs, 0);
    for (guint id = 0; id < profiles->nodes->len; id++)
        if (td_node_at(profiles, id)->function == from)
            td_node_at(profiles, id)->function = to;
}

double *td_function_values(const struct td_profiles *profiles, guint function, bool with_callees)
{
    double *values = g_new0(double, profiles->runs->len);
    const GArray *costs = td_function_at(profiles, function)->costs;
    for (guint i = 0; i < costs->len; i++) {
        const struct function_cost *cost = &g_array_index(costs, struct function_cost, i);
        values[cost->run] += with_callees ? cost->total : cost->self;
    }
    return values;
}

double *td_node_values(const struct td_profiles *profiles, const bool *nodes)
{
    double *values = g_new0(double, profiles->runs->len);
    for (guint i = 0; i < profiles->node_costs->len; i++) {
        const struct node_cost *cost = &g_array_index(profiles->node_costs, struct node_cost, i);
        if (nodes[cost->node])
            values[cost->run] += cost->self;
    }
    return values;
}

bool *td_no_nodes(const struct td_profiles *profiles)
{
    return g_new0(bool, profiles->nodes->len);
}

void td_add_callees(const struct td_profiles *profiles, bool *nodes)
{
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++)
        nodes[id] |= nodes[td_node_at(profiles, id)->parent];
}

bool *td_nodes_under(const struct td_profiles *profiles, guint function)
{
    bool *nodes = td_no_nodes(profiles);
    for (guint id = 0; id < profiles->nodes->len; id++)
        nodes[id] = td_node_at(profiles, id)->function == function;
    td_add_callees(profiles, nodes);
    return nodes;
}

guint td_user_of(const struct td_profiles *profiles, guint node)
{
    guint own = td_node_at(profiles, node)->function, user = own;
    while (node != TD_TOP && (user == own || td_function_at(profiles, user)->is_system)) {
        node = td_node_at(profiles, node)->parent;
        user = td_node_at(profiles, node)->function;
    }
    return user;
}

guint td_grew_most(const struct td_profiles *profiles, const struct td_amount *amounts,
                   guint except)
{
    guint best = TD_TOP;
    double most = 0;
    for (guint id = TD_FIRST_FUNCTION; id < profiles->functions->len; id++)
        if (id != except && td_gain(amounts[id]) > most) {
            best = id;
            most = td_gain(amounts[id]);
        }
    return best;
}
