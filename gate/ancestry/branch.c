/* CI jobs finish in any order, so a head that the branch already holds changes nothing. Only a head
 * that forks from the branch tells of a force push. */
#include "gate/ancestry/branch.h"

#include "base/heap.h"

struct member {
    int64_t arrival; /* 0 if the commit has never been on the branch */
    bool is_stored, is_dropped;
};

/* By place. The caller frees them. */
static struct member *read_members(PGconn *db, const char *project, const char *branch,
                                   const struct td_commit_graph *graph, struct td_error *err)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 16);
    g_autoptr(GArray) rows = td_select_members(db, project, branch, texts, err);
    if (!rows)
        return NULL;
    struct member *members = g_new0(struct member, graph->commits->len + 1);
    for (guint i = 0; i < rows->len; i++) {
        const struct td_stored_member *row = &g_array_index(rows, struct td_stored_member, i);
        const struct td_commit *commit = td_graph_find(graph, row->hash);
        if (commit)
            members[commit->place] = (struct member){row->arrival, true, row->is_dropped};
    }
    return members;
}

bool *td_read_branch(PGconn *db, const char *project, const char *branch,
                     const struct td_commit_graph *graph, struct td_error *err)
{
    g_autofree struct member *members = read_members(db, project, branch, graph, err);
    bool *set = members ? td_graph_new_set(graph) : NULL;
    for (guint i = 0; set && i < graph->commits->len; i++)
        set[i] = members[i].is_stored && !members[i].is_dropped;
    return set;
}

static void extend_chains(const struct td_commit_graph *graph, const struct td_commit *head,
                          struct member *members)
{
    int64_t last_arrival = 0;
    for (guint i = 0; i < graph->commits->len; i++)
        last_arrival = MAX(last_arrival, members[i].arrival);
    if (head && !members[head->place].arrival)
        members[head->place].arrival = last_arrival + 1;
    for (guint i = graph->commits->len; i-- > 0;) {
        const struct td_commit *parent = td_graph_parent(graph, graph->commits->pdata[i], 0);
        if (parent && !members[parent->place].arrival)
            members[parent->place].arrival = members[i].arrival;
    }
}

static int last_to_arrive_first(const void *a, const void *b, void *context)
{
    const struct member *members = context;
    int64_t first = members[(*(const struct td_commit *const *)a)->place].arrival;
    int64_t second = members[(*(const struct td_commit *const *)b)->place].arrival;
    return TD_COMPARE(second, first);
}

/* The members that no other descends from, the last to arrive first. */
static GPtrArray *find_tips(const struct td_commit_graph *graph, struct member *members)
{
    GPtrArray *tips = g_ptr_array_new();
    g_autofree bool *covered = td_graph_new_set(graph);
    for (guint i = graph->commits->len; i-- > 0;) {
        if (members[i].arrival && !covered[i]) {
            g_ptr_array_add(tips, graph->commits->pdata[i]);
            td_graph_add_ancestors(graph, graph->commits->pdata[i], covered);
        }
    }
    g_ptr_array_sort_with_data(tips, last_to_arrive_first, members);
    return tips;
}

/* A tip is dropped if its chain runs into the history of a later one. If it does not, a gap between
 * shallow lists parts the two, and both stay. */
static bool *find_kept(const struct td_commit_graph *graph, struct member *members)
{
    bool *kept = td_graph_new_set(graph);
    g_autoptr(GPtrArray) tips = find_tips(graph, members);
    for (guint i = 0; i < tips->len; i++) {
        const struct td_commit *fork = tips->pdata[i];
        while (fork && !kept[fork->place])
            fork = td_graph_parent(graph, fork, 0);
        if (!fork)
            td_graph_add_ancestors(graph, tips->pdata[i], kept);
    }
    return kept;
}

bool td_update_branch(PGconn *db, const char *project, const char *branch,
                      const struct td_commit_graph *graph, const struct td_commit *head,
                      struct td_error *err)
{
    g_autofree struct member *members = read_members(db, project, branch, graph, err);
    if (!members)
        return false;
    extend_chains(graph, head, members);
    g_autofree bool *kept = find_kept(graph, members);
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct td_stored_member));
    for (guint i = 0; i < graph->commits->len; i++) {
        const struct td_commit *commit = graph->commits->pdata[i];
        struct td_stored_member row = {commit->hash, members[i].arrival, !kept[i]};
        if (row.arrival && (!members[i].is_stored || members[i].is_dropped != row.is_dropped))
            g_array_append_val(rows, row);
    }
    return td_write_members(db, project, branch, rows, err);
}
