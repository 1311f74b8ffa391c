/* Nothing here recurses: a history can be a million commits deep. */
#include "gate/ancestry/graph.h"

#include "base/heap.h"

void td_graph_free(struct td_commit_graph *graph)
{
    g_hash_table_unref(graph->by_hash);
    g_ptr_array_unref(graph->parents);
    g_ptr_array_unref(graph->commits);
    g_string_chunk_free(graph->texts);
    g_free(graph);
}

struct td_commit *td_graph_find(const struct td_commit_graph *graph, const char *hash)
{
    return hash ? g_hash_table_lookup(graph->by_hash, hash) : NULL;
}

/* `hash` is a text of the graph. */
static struct td_commit *append(struct td_commit_graph *graph, const char *hash)
{
    struct td_commit *commit = g_new(struct td_commit, 1);
    *commit = (struct td_commit){.hash = hash, .place = graph->commits->len, .is_changed = true};
    g_ptr_array_add(graph->commits, commit);
    g_hash_table_insert(graph->by_hash, (void *)hash, commit);
    return commit;
}

struct td_commit *td_graph_add(struct td_commit_graph *graph, const char *hash)
{
    struct td_commit *commit = td_graph_find(graph, hash);
    return commit ? commit : append(graph, g_string_chunk_insert(graph->texts, hash));
}

void td_graph_set_parents(struct td_commit_graph *graph, struct td_commit *commit,
                          const GPtrArray *parents)
{
    commit->parents_at = graph->parents->len;
    commit->parent_count = parents->len;
    commit->is_changed = true;
    g_ptr_array_extend(graph->parents, (GPtrArray *)parents, NULL, NULL);
}

static int by_place(const void *a, const void *b)
{
    const struct td_stored_commit *first = a, *second = b;
    return TD_COMPARE(first->place, second->place);
}

struct td_commit_graph *td_graph_read(PGconn *db, const char *project, struct td_error *err)
{
    g_autoptr(td_commit_graph) graph = g_new(struct td_commit_graph, 1);
    *graph = (struct td_commit_graph){.commits = g_ptr_array_new_with_free_func(g_free),
                                      .parents = g_ptr_array_new(),
                                      .by_hash = g_hash_table_new(g_str_hash, g_str_equal),
                                      .texts = g_string_chunk_new(1 << 16)};
    g_autoptr(GArray) rows = td_select_commits(db, project, graph->texts, err);
    if (!rows)
        return NULL;
    g_array_sort(rows, by_place);
    g_autoptr(GPtrArray) parents = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++) {
        const struct td_stored_commit *row = &g_array_index(rows, struct td_stored_commit, i);
        g_auto(GStrv) hashes = g_strsplit(row->parents, " ", -1);
        g_ptr_array_set_size(parents, 0);
        for (char **hash = hashes; *hash; hash++)
            g_ptr_array_add(parents, td_graph_add(graph, *hash));
        struct td_commit *commit = append(graph, row->hash);
        td_graph_set_parents(graph, commit, parents);
        commit->is_changed = commit->place != row->place; /* retention leaves gaps */
    }
    return g_steal_pointer(&graph);
}

bool td_graph_write(PGconn *db, const char *project, const struct td_commit_graph *graph,
                    struct td_error *err)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct td_stored_commit));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 16);
    g_autoptr(GString) parents = g_string_new(NULL);
    for (guint i = 0; i < graph->commits->len; i++) {
        const struct td_commit *commit = graph->commits->pdata[i];
        if (!commit->is_changed)
            continue;
        g_string_truncate(parents, 0);
        for (guint k = 0; k < commit->parent_count; k++)
            g_string_append_printf(parents, "%s%s", k > 0 ? " " : "",
                                   td_graph_parent(graph, commit, k)->hash);
        struct td_stored_commit row = {commit->hash, g_string_chunk_insert(texts, parents->str), i};
        g_array_append_val(rows, row);
    }
    return td_write_commits(db, project, rows, err);
}

struct visit {
    guint next_parent;
    enum {
        UNSEEN,
        ON_PATH,
        SORTED
    } state;
};

/* Appends a commit to `sorted`, after those of its ancestors that are not there yet. */
static bool sort_from(const struct td_commit_graph *graph, struct td_commit *start,
                      struct visit *visits, GPtrArray *sorted, struct td_error *err)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_ptr_array_add(path, start);
    while (path->len > 0) {
        struct td_commit *commit = path->pdata[path->len - 1];
        struct visit *visit = &visits[commit->place];
        visit->state = ON_PATH;
        struct td_commit *parent = td_graph_parent(graph, commit, visit->next_parent++);
        if (!parent) {
            visit->state = SORTED;
            g_ptr_array_add(sorted, g_ptr_array_steal_index(path, path->len - 1));
        } else if (visits[parent->place].state == ON_PATH) {
            return td_fail(err, TD_E_USAGE, "commit %s would be its own ancestor", parent->hash);
        } else if (visits[parent->place].state == UNSEEN) {
            g_ptr_array_add(path, parent);
        }
    }
    return true;
}

bool td_graph_sort(struct td_commit_graph *graph, struct td_error *err)
{
    g_autofree struct visit *visits = g_new0(struct visit, graph->commits->len);
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(graph->commits->len);
    for (guint i = 0; i < graph->commits->len; i++)
        if (visits[i].state == UNSEEN &&
            !sort_from(graph, graph->commits->pdata[i], visits, sorted, err))
            return false;
    for (guint i = 0; i < sorted->len; i++) {
        struct td_commit *commit = graph->commits->pdata[i] = sorted->pdata[i];
        commit->is_changed |= commit->place != i;
        commit->place = i;
    }
    return true;
}

bool *td_graph_new_set(const struct td_commit_graph *graph)
{
    return g_new0(bool, graph->commits->len + 1);
}

void td_graph_add_ancestors(const struct td_commit_graph *graph, const struct td_commit *commit,
                            bool *set)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_ptr_array_add(waiting, (void *)commit);
    while (waiting->len > 0) {
        const struct td_commit *next = g_ptr_array_steal_index(waiting, waiting->len - 1);
        if (!next || set[next->place])
            continue;
        set[next->place] = true;
        for (guint i = 0; i < next->parent_count; i++)
            g_ptr_array_add(waiting, td_graph_parent(graph, next, i));
    }
}

void td_graph_add_descendants(const struct td_commit_graph *graph, const struct td_commit *commit,
                              bool *set)
{
    if (!commit)
        return;
    set[commit->place] = true;
    for (guint place = commit->place + 1; place < graph->commits->len; place++) {
        const struct td_commit *later = graph->commits->pdata[place];
        for (guint i = 0; i < later->parent_count; i++)
            set[place] |= set[td_graph_parent(graph, later, i)->place];
    }
}
