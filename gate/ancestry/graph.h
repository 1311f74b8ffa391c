/* A project's commits and their parents, in memory. One thread at a time. */
#ifndef TD_ANCESTRY_GRAPH_H
#define TD_ANCESTRY_GRAPH_H

#include "store/commits.h"

struct td_commit {
    const char *hash;
    guint place;                    /* in the graph's `commits` */
    guint parents_at, parent_count; /* in the graph's `parents` */
    bool is_changed;                /* since it was read from the store */
};

typedef struct td_commit_graph {
    GPtrArray *commits; /* of struct td_commit; once sorted, each comes after its parents */
    GPtrArray *parents;
    GHashTable *by_hash;
    GStringChunk *texts;
} td_commit_graph;

/* Sorted. The caller frees it. */
struct td_commit_graph *td_graph_read(PGconn *db, const char *project, struct td_error *err);
void td_graph_free(struct td_commit_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_commit_graph, td_graph_free)

/* Stores the commits that have changed. */
bool td_graph_write(PGconn *db, const char *project, const struct td_commit_graph *graph,
                    struct td_error *err);

/* NULL if it is not there, or `hash` is NULL. */
struct td_commit *td_graph_find(const struct td_commit_graph *graph, const char *hash);

/* Finds it, or appends it without parents. */
struct td_commit *td_graph_add(struct td_commit_graph *graph, const char *hash);

void td_graph_set_parents(struct td_commit_graph *graph, struct td_commit *commit,
                          const GPtrArray *parents);

/* NULL past the last. */
static inline struct td_commit *td_graph_parent(const struct td_commit_graph *graph,
                                                const struct td_commit *commit, guint index)
{
    return index < commit->parent_count ? graph->parents->pdata[commit->parents_at + index] : NULL;
}

/* Moves parents before their children, and otherwise keeps the order. Fails on a circle. */
bool td_graph_sort(struct td_commit_graph *graph, struct td_error *err);

/* A set of commits of a sorted graph is an array of bool, by place. The caller frees it. */
bool *td_graph_new_set(const struct td_commit_graph *graph);

/* Adds a commit, which may be NULL, and all its ancestors to a set that holds those of its own. */
void td_graph_add_ancestors(const struct td_commit_graph *graph, const struct td_commit *commit,
                            bool *set);

/* Adds a commit, which may be NULL, and all its descendants. */
void td_graph_add_descendants(const struct td_commit_graph *graph, const struct td_commit *commit,
                              bool *set);

static inline bool td_set_has(const bool *set, const struct td_commit *commit)
{
    return commit && set[commit->place];
}

#endif
