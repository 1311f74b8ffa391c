/* One process's profiles by one event, over the runs of both sides.
 *
 * It has the functions' costs, which are exact, and the runs' call trees merged, which may be cut
 * short. A run's costs are kept sparse, so memory grows with the rows that were added.
 * It owns its text and knows no SQL. One thread at a time. */
#ifndef TD_SEARCH_PROFILES_H
#define TD_SEARCH_PROFILES_H

#include "gate/search/growth.h"

/* Functions and nodes are known by their index. These stand for no code. */
enum {
    TD_TOP,         /* the tree's root, and its function */
    TD_CUT_CALLEES, /* what a roll-up folded into a node */
    TD_CUT_CALLERS, /* the outermost frame of a stack that was cut short */
    TD_FIRST_FUNCTION,
};

struct td_function {
    const char *library, *name;
    const char *old_name; /* in the baseline, if it was renamed; else NULL */
    bool is_named, is_system;
    struct td_amount self, total;
    GArray *costs; /* private */

    /* Set by td_profiles_finish(). */
    struct td_amount in_tree; /* the part of `total` whose callers are known */
    guint heaviest_node;      /* TD_TOP if it has none */
};

/* A caller's index is below its callees'. */
struct td_node {
    guint function, parent, depth;
    struct td_amount self;

    /* Set by td_profiles_finish(). */
    struct td_amount total;
    guint outer_call; /* the nearest caller that is the same function, or TD_TOP */
};

typedef struct td_profiles {
    GArray *runs;           /* of struct td_weighted_run */
    GArray *functions;      /* of struct td_function */
    GArray *nodes;          /* of struct td_node */
    bool by_frame_pointers; /* so a stack may lack its leaf's caller */

    double side_weight;
    GArray *node_costs;
    GHashTable *function_ids, *node_ids;
    GStringChunk *texts;
} td_profiles;

/* It keeps a reference to the runs, which must have been weighed. */
struct td_profiles *td_profiles_new(GArray *runs);
void td_profiles_free(struct td_profiles *profiles);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_profiles, td_profiles_free)

/* These find or make one. */
guint td_profiles_function(struct td_profiles *profiles, const char *library, const char *name);
guint td_profiles_node(struct td_profiles *profiles, guint parent, guint function);

/* `run` is an index in the runs. */
void td_profiles_add_to_function(struct td_profiles *profiles, guint function, guint run,
                                 double self, double total);
void td_profiles_add_to_node(struct td_profiles *profiles, guint node, guint run, double self);

/* After the last addition, and again after renames. */
void td_profiles_finish(struct td_profiles *profiles);

/* Moves all of one function's costs to another. */
void td_profiles_rename(struct td_profiles *profiles, guint from, guint to);

/* These give a value for each run, in an array to free. `nodes` has a flag for each node. */
double *td_function_values(const struct td_profiles *profiles, guint function, bool with_callees);
double *td_node_values(const struct td_profiles *profiles, const bool *nodes);

/* A flag for each node, all false, in an array to free. */
bool *td_no_nodes(const struct td_profiles *profiles);

/* Also flags all that is under a flagged node. */
void td_add_callees(const struct td_profiles *profiles, bool *nodes);

/* A function's nodes and all under them, in an array to free. */
bool *td_nodes_under(const struct td_profiles *profiles, guint function);

static inline struct td_function *td_function_at(const struct td_profiles *profiles, guint index)
{
    return &g_array_index(profiles->functions, struct td_function, index);
}

static inline struct td_node *td_node_at(const struct td_profiles *profiles, guint index)
{
    return &g_array_index(profiles->nodes, struct td_node, index);
}

/* The nearest other function above a node that is not system code; TD_TOP if there is none. */
guint td_user_of(const struct td_profiles *profiles, guint node);

/* The function but `except` that grew most in `amounts`, which are by function; TD_TOP if none
 * grew. */
guint td_grew_most(const struct td_profiles *profiles, const struct td_amount *amounts,
                   guint except);

#endif
