#include "gate/read/lineage.h"

#include "gate/ancestry/branch.h"

enum {
    BUILDS_COUNTED_AT_ONCE = 32,
};

static void free_build(void *build)
{
    g_ptr_array_unref(((struct td_build *)build)->tallies);
    g_free(build);
}

void td_lineage_free(struct td_lineage *lineage)
{
    g_ptr_array_unref(lineage->earlier);
    g_hash_table_unref(lineage->builds);
    g_ptr_array_unref(lineage->on_branch);
    g_clear_pointer(&lineage->graph, td_graph_free);
    g_free(lineage->ancestors);
    g_free(lineage->members);
    g_free(lineage);
}

static struct td_build *build_named(struct td_lineage *lineage, const char *name)
{
    struct td_build *build = g_hash_table_lookup(lineage->builds, name);
    if (build)
        return build;
    build = g_new(struct td_build, 1);
    *build = (struct td_build){.name = name,
                               .tallies = g_ptr_array_new_with_free_func(g_free),
                               .last_at = INT64_MIN,
                               .distance = -1};
    g_hash_table_insert(lineage->builds, (void *)name, build);
    return build;
}

static bool count_runs(struct td_lineage *lineage, const GPtrArray *names, struct td_error *err)
{
    g_autoptr(GArray) tallies =
        td_select_run_tallies(lineage->db, lineage->query, names, lineage->texts, err);
    for (guint i = 0; tallies && i < tallies->len; i++) {
        const struct td_run_tally *tally = &g_array_index(tallies, struct td_run_tally, i);
        struct td_build *build = build_named(lineage, tally->build);
        g_ptr_array_add(build->tallies, g_memdup2(tally, sizeof *tally));
        build->runs += tally->runs;
        build->last_at = MAX(build->last_at, tally->last_at);
    }
    return tallies != NULL;
}

bool td_lineage_count(struct td_lineage *lineage, guint builds, struct td_error *err)
{
    const GPtrArray *all = lineage->on_branch;
    if (MIN(builds, all->len) <= lineage->counted)
        return true;
    guint end = MIN(MAX(builds, lineage->counted + BUILDS_COUNTED_AT_ONCE), all->len);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    while (lineage->counted < end)
        g_ptr_array_add(names, (void *)((struct td_build *)all->pdata[lineage->counted++])->name);
    return count_runs(lineage, names, err);
}

int64_t td_build_runs(const struct td_build *build, const char *scenario, const char *model)
{
    for (guint i = 0; build && i < build->tallies->len; i++) {
        const struct td_run_tally *tally = build->tallies->pdata[i];
        if (tally->scenario == scenario && tally->model == model)
            return tally->runs;
    }
    return 0;
}

static struct td_build *locate(struct td_lineage *lineage, const struct td_stored_build *stored)
{
    struct td_build *build = build_named(lineage, stored->name);
    build->first_at = stored->first_at;
    build->commit_label = stored->commit;
    build->commit = td_graph_find(lineage->graph, stored->commit);
    return build;
}

static const struct td_commit *own_commit(const struct td_lineage *lineage)
{
    return lineage->candidate ? lineage->candidate->commit : NULL;
}

/* Another build of the candidate's own commit would hide what that commit did. */
static bool is_strict_ancestor(const struct td_lineage *lineage, const struct td_commit *commit)
{
    return td_set_has(lineage->ancestors, commit) && commit != own_commit(lineage);
}

static const struct td_commit *find_branch_point(const struct td_lineage *lineage)
{
    for (guint place = lineage->graph->commits->len; place-- > 0;)
        if (lineage->members[place] &&
            is_strict_ancestor(lineage, lineage->graph->commits->pdata[place]))
            return lineage->graph->commits->pdata[place];
    return NULL;
}

int td_commits_since(const struct td_lineage *lineage, const struct td_build *build)
{
    if (!build->is_ancestor || !lineage->branch_point)
        return -1;
    int count = 0;
    for (guint place = build->commit->place + 1; place <= lineage->branch_point->place; place++)
        count += lineage->members[place] && lineage->ancestors[place];
    return count;
}

/* The commit from which on the branch is known not to be before the candidate, or NULL. */
static const struct td_commit *find_limit(const struct td_lineage *lineage)
{
    if (lineage->branch_point)
        return lineage->branch_point;
    if (lineage->earlier->len > 0)
        return ((const struct td_build *)lineage->earlier->pdata[0])->commit;
    return lineage->candidate && lineage->candidate->is_on_branch ? own_commit(lineage) : NULL;
}

/* For a build that is no known ancestor: it has no commit, or lies beyond a shallow list's end. */
static bool may_be_earlier(const struct td_lineage *lineage, const struct td_build *build,
                           const struct td_commit *limit)
{
    const struct td_build *candidate = lineage->candidate, *named = lineage->named;
    if (limit && build->commit)
        return build->commit->place < limit->place;
    if (named)
        return build->first_at <= MAX(named->last_at, candidate ? candidate->last_at : INT64_MIN);
    return !candidate || !candidate->is_on_branch || build->first_at < candidate->first_at;
}

static void append(struct td_lineage *lineage, struct td_build *build)
{
    if (build->distance >= 0 || build == lineage->candidate || build == lineage->named)
        return;
    build->distance = (int)lineage->earlier->len;
    g_ptr_array_add(lineage->earlier, build);
}

/* `on_branch` has the newest first. */
static void line_up(struct td_lineage *lineage, const GArray *on_branch)
{
    lineage->ancestors = td_graph_new_set(lineage->graph);
    td_graph_add_ancestors(lineage->graph, own_commit(lineage), lineage->ancestors);
    lineage->branch_point = find_branch_point(lineage);

    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < on_branch->len; i++) {
        struct td_build *build =
            locate(lineage, &g_array_index(on_branch, struct td_stored_build, i));
        build->is_on_branch = true;
        build->is_ancestor = is_strict_ancestor(lineage, build->commit);
        if (build->is_ancestor)
            append(lineage, build);
        else
            g_ptr_array_add(others, build);
    }
    const struct td_commit *limit = find_limit(lineage);
    for (guint i = 0; i < others->len; i++)
        if (may_be_earlier(lineage, others->pdata[i], limit))
            append(lineage, others->pdata[i]);

    g_ptr_array_extend(lineage->on_branch, lineage->earlier, NULL, NULL);
    for (guint i = 0; i < others->len; i++) {
        struct td_build *build = others->pdata[i];
        if (build->distance < 0 && build != lineage->candidate && build != lineage->named)
            g_ptr_array_add(lineage->on_branch, build);
    }
}

static bool read_sides(PGconn *db, const struct td_gate_query *query, GStringChunk *texts,
                       struct td_lineage *lineage, struct td_error *err)
{
    struct td_stored_build stored;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (query->candidate) {
        if (!td_locate_build(db, query->project, query->candidate, texts, &stored, err))
            return false;
        lineage->candidate = locate(lineage, &stored);
        g_ptr_array_add(names, (void *)stored.name);
    }
    if (query->baseline) {
        if (!td_locate_build(db, query->project, query->baseline, texts, &stored, err))
            return false;
        lineage->named = locate(lineage, &stored);
        lineage->branch = stored.branch;
        g_ptr_array_add(names, (void *)stored.name);
    }
    return count_runs(lineage, names, err);
}

struct td_lineage *td_lineage_read(PGconn *db, const struct td_gate_query *query,
                                   struct td_measurements *measurements, struct td_error *err)
{
    GStringChunk *texts = measurements->texts;
    g_autoptr(td_lineage) lineage = g_new(struct td_lineage, 1);
    *lineage = (struct td_lineage){
        .branch = query->baseline_branch,
        .earlier = g_ptr_array_new(),
        .on_branch = g_ptr_array_new(),
        .db = db,
        .query = query,
        .texts = texts,
        .builds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_build),
        .graph = td_graph_read(db, query->project, err)};
    if (!lineage->graph || !read_sides(db, query, texts, lineage, err))
        return NULL;
    lineage->members = td_read_branch(db, query->project, lineage->branch, lineage->graph, err);
    if (!lineage->members)
        return NULL;

    bool has_baseline = query->baseline || query->baseline_branch;
    g_autoptr(GArray) on_branch =
        has_baseline ? td_select_branch_builds(db, query->project, lineage->branch, texts, err)
                     : g_array_new(false, false, sizeof(struct td_stored_build));
    if (!on_branch)
        return NULL;
    line_up(lineage, on_branch);
    return g_steal_pointer(&lineage);
}
