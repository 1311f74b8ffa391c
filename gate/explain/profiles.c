#include "gate/explain/profiles.h"

#include "gate/search/renames.h"

struct tree_reader {
    struct td_profiles *profiles;
    GHashTable *nodes; /* by their ids in the current trace, which replace earlier traces' */
};

static void add_function(void *profiles, const struct td_stored_cost *cost)
{
    td_profiles_add_to_function(profiles, td_profiles_function(profiles, cost->library, cost->name),
                                cost->run, cost->self, cost->total);
}

/* An allocation site or a slice is a function that nothing calls. */
static void add_part(void *profiles, const struct td_stored_cost *cost)
{
    guint function = td_profiles_function(profiles, cost->library, cost->name);
    add_function(profiles, cost);
    td_profiles_add_to_node(profiles, td_profiles_node(profiles, TD_TOP, function), cost->run,
                            cost->self);
}

static void add_node(void *context, const struct td_stored_cost *cost)
{
    struct tree_reader *reader = context;
    struct td_profiles *profiles = reader->profiles;
    guint node = TD_TOP;
    if (cost->parent >= 0) {
        void *parent = g_hash_table_lookup(reader->nodes, GINT_TO_POINTER(cost->parent));
        node = td_profiles_node(profiles, GPOINTER_TO_UINT(parent),
                                td_profiles_function(profiles, cost->library, cost->name));
    }
    g_hash_table_insert(reader->nodes, GINT_TO_POINTER(cost->node), GUINT_TO_POINTER(node));
    td_profiles_add_to_node(profiles, node, cost->run, cost->self - cost->folded);
    if (cost->folded > 0)
        td_profiles_add_to_node(profiles, td_profiles_node(profiles, node, TD_CUT_CALLEES),
                                cost->run, cost->folded);
}

static bool read_costs(const struct td_inquiry *inquiry, enum td_cost_source source,
                       const struct td_cost_query *query, struct td_profiles *profiles)
{
    if (source != TD_FUNCTION_COSTS)
        return td_each_cost(inquiry->db, source, query, add_part, profiles, inquiry->err);
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    return td_each_cost(inquiry->db, source, query, add_function, profiles, inquiry->err) &&
           td_each_cost(inquiry->db, TD_CALL_TREES, query, add_node,
                        &(struct tree_reader){profiles, nodes}, inquiry->err);
}

static bool are_same_runs(const GArray *a, const GArray *b)
{
    for (guint i = 0; i < MIN(a->len, b->len); i++)
        if (td_run_at(a, i)->id != td_run_at(b, i)->id ||
            td_run_at(a, i)->peers != td_run_at(b, i)->peers)
            return false;
    return a->len == b->len;
}

const struct td_profiles *td_read_profiles(const struct td_inquiry *inquiry,
                                           struct td_profile_cache *cache,
                                           enum td_cost_source source, const struct td_scope *scope)
{
    if (cache->profiles && cache->source == source && cache->measure == scope->measure &&
        cache->process == scope->process && are_same_runs(cache->profiles->runs, scope->runs))
        return cache->profiles;
    td_profile_cache_clear(cache);
    g_autoptr(td_profiles) profiles = td_profiles_new(scope->runs);
    profiles->by_frame_pointers = scope->by_frame_pointers;
    struct td_cost_query query = td_scope_query(scope);
    if (!read_costs(inquiry, source, &query, profiles))
        return NULL;
    td_profiles_finish(profiles);
    td_merge_renames(profiles);
    *cache = (struct td_profile_cache){source, scope->measure, scope->process,
                                       g_steal_pointer(&profiles)};
    return cache->profiles;
}

void td_profile_cache_clear(struct td_profile_cache *cache)
{
    g_clear_pointer(&cache->profiles, td_profiles_free);
}
