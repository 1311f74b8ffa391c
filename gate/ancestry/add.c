#include "gate/ancestry/add.h"

#include "base/files/user_file.h"
#include "gate/ancestry/branch.h"

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

struct list {
    struct td_commit_graph *graph;
    guint stored; /* commits that the graph had before */
    guint listed;
    const struct td_commit *head;
    bool deepens; /* it gave parents to a stored commit */
};

static bool is_hash(const char *word)
{
    size_t digits = strspn(word, "0123456789abcdef");
    return !word[digits] && (digits == SHA1_DIGITS || digits == SHA256_DIGITS);
}

/* A shallow clone prints its oldest commits without their parents, so fewer are no conflict. */
static bool merge_parents(struct list *list, struct td_commit *commit, const GPtrArray *parents,
                          struct td_error *err)
{
    for (guint i = 0; i < MIN(parents->len, commit->parent_count); i++)
        if (td_graph_parent(list->graph, commit, i) != parents->pdata[i])
            return td_fail(err, TD_E_USAGE,
                           "commit %s had other parents before; give `git rev-list --parents` no "
                           "paths, since they make it rewrite parents",
                           commit->hash);
    if (parents->len > commit->parent_count) {
        td_graph_set_parents(list->graph, commit, parents);
        list->deepens |= commit->place < list->stored;
    }
    return true;
}

static bool read_line(struct list *list, struct td_bytes line, struct td_error *err)
{
    if (line.size == 0)
        return true;
    g_autofree char *text = g_ascii_strdown((const char *)line.data, (gssize)line.size);
    g_autoptr(GPtrArray) commits = g_ptr_array_new();
    char *rest = NULL;
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (!is_hash(word))
            return td_fail(
                err, TD_E_USAGE,
                "\"%.70s\" is not a full commit hash, as `git rev-list --parents` prints", word);
        g_ptr_array_add(commits, td_graph_add(list->graph, word));
    }
    struct td_commit *commit = g_ptr_array_steal_index(commits, 0);
    if (list->listed++ == 0)
        list->head = commit;
    return merge_parents(list, commit, commits, err);
}

static bool read_list(struct list *list, struct td_bytes text, struct td_error *err)
{
    for (size_t line = 1; text.size > 0; line++)
        if (!read_line(list, td_bytes_trim(td_bytes_take_line(&text)), err))
            return td_fail_within(err, "line %zu", line);
    if (!list->head)
        return td_fail(err, TD_E_USAGE, "no commit is listed; did `git rev-list --parents` fail?");
    return true;
}

/* A deeper list can lengthen any branch, whichever it was sent for. */
static bool update_branches(PGconn *db, const char *project, const char *branch,
                            const struct list *list, struct td_error *err)
{
    if (branch && !td_update_branch(db, project, branch, list->graph, list->head, err))
        return false;
    if (!list->deepens)
        return true;
    g_autoptr(GArray) branches = td_select_branches(db, project, list->graph->texts, err);
    for (guint i = 0; branches && i < branches->len; i++) {
        const char *other = g_array_index(branches, const char *, i);
        if (g_strcmp0(other, branch) != 0 &&
            !td_update_branch(db, project, other, list->graph, NULL, err))
            return false;
    }
    return branches != NULL;
}

static bool add_text(PGconn *db, const char *project, const char *branch, const char *text,
                     struct td_commits_added *out, struct td_error *err)
{
    g_autoptr(td_commit_graph) graph = td_graph_read(db, project, err);
    if (!graph)
        return false;
    struct list list = {.graph = graph, .stored = graph->commits->len};
    if (!read_list(&list, td_str(text), err) || !td_graph_sort(graph, err))
        return false;
    *out = (struct td_commits_added){list.listed, graph->commits->len - list.stored};
    return td_graph_write(db, project, graph, err) &&
           update_branches(db, project, branch, &list, err);
}

bool td_add_commits(PGconn *db, const char *project, const char *branch, struct td_bytes file,
                    struct td_commits_added *out, struct td_error *err)
{
    g_autofree char *text = td_user_file_text(file, TD_LARGEST_COMMIT_LIST, err);
    if (!text || !td_db_begin(db, err))
        return false;
    bool ok = td_lock_commits(db, project, err) && add_text(db, project, branch, text, out, err);
    return td_db_end(db, ok, err);
}

cJSON *td_commits_added_json(const char *project, const struct td_commits_added *counts)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "project", project);
    cJSON_AddNumberToObject(json, "listed", counts->listed);
    cJSON_AddNumberToObject(json, "new", counts->added);
    return json;
}
