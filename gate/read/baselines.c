#include "gate/read/baselines.h"

#include "base/heap.h"
#include "gate/read/incomplete.h"

enum {
    RUNS_PER_HISTORY_BUILD = 5, /* more would add little to what is known of the noise */
    PEER_BUILDS = 3,            /* that tell, with the candidate, how many traces a run has */
    NAMED_SKIPS = 3,            /* builds that were passed over, and are named with the reason */
};

/* The work on one scenario and model. */
struct search {
    const struct td_reading *reading;
    const char *scenario, *model;
    GArray *chosen;     /* of struct td_chosen_run, shared by all searches */
    GPtrArray *builds;  /* of struct td_build: the earlier ones that have runs here, as loaded */
    GHashTable *loaded; /* a build's name to an array of its struct td_stored_run */
    guint next_to_load; /* of the lineage's earlier builds */
    struct td_run_extent whole;
    int64_t history_runs;
    guint skips;
    GString *skipped; /* the first of them, in words */
};

static void clear_search(struct search *search)
{
    g_ptr_array_unref(search->builds);
    g_hash_table_unref(search->loaded);
    g_string_free(search->skipped, true);
}
typedef struct search search_state;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(search_state, clear_search)

static int64_t runs_here(const struct search *search, const struct td_build *build)
{
    return td_build_runs(build, search->scenario, search->model);
}

static struct search start_search(const struct td_reading *reading, const char *scenario,
                                  const char *model, GArray *chosen)
{
    return (struct search){.reading = reading,
                           .scenario = scenario,
                           .model = model,
                           .chosen = chosen,
                           .builds = g_ptr_array_new(),
                           .loaded = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                           (GDestroyNotify)g_array_unref),
                           .skipped = g_string_new(NULL)};
}

static GArray *runs_of(const struct search *search, const char *build)
{
    GArray *runs = g_hash_table_lookup(search->loaded, build);
    if (!runs) {
        runs = g_array_new(false, false, sizeof(struct td_stored_run));
        g_hash_table_insert(search->loaded, (void *)build, runs);
    }
    return runs;
}

static bool load(struct search *search, const GPtrArray *builds, struct td_error *err)
{
    const struct td_reading *reading = search->reading;
    struct td_run_query query = {reading->query->project, builds, search->scenario, search->model,
                                 reading->policy->max_lost_share};
    g_autoptr(GArray) runs = td_select_runs(reading->db, &query, reading->measurements->texts, err);
    for (guint i = 0; runs && i < runs->len; i++) {
        const struct td_stored_run *run = &g_array_index(runs, struct td_stored_run, i);
        g_array_append_vals(runs_of(search, run->build), run, 1);
    }
    return runs != NULL;
}

static int64_t wanted_history(const struct search *search)
{
    return (int64_t)search->reading->policy->history_builds * RUNS_PER_HISTORY_BUILD;
}

/* Enough, as a rule, for a baseline and its history. */
static bool load_next_builds(struct search *search, struct td_error *err)
{
    const struct td_reading *reading = search->reading;
    const GPtrArray *earlier = reading->lineage->earlier;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int64_t runs = 0; search->next_to_load < earlier->len &&
                           (names->len < PEER_BUILDS || runs < wanted_history(search));) {
        struct td_build *build = earlier->pdata[search->next_to_load++];
        if (!td_lineage_count(reading->lineage, search->next_to_load, err))
            return false;
        if (runs_here(search, build) == 0)
            continue;
        runs += names->len > 0 ? runs_here(search, build) : 0;
        g_ptr_array_add(names, (void *)build->name);
        g_ptr_array_add(search->builds, build);
    }
    return names->len == 0 || load(search, names, err);
}

/* Loads the candidate and `named`, either of which may be NULL, and the nearest builds. */
static bool load_peers(struct search *search, const char *named, struct td_error *err)
{
    const struct td_build *candidate = search->reading->lineage->candidate;
    g_autoptr(GPtrArray) sides = g_ptr_array_new(), peers = g_ptr_array_new();
    if (candidate)
        g_ptr_array_add(sides, (void *)candidate->name);
    if (named)
        g_ptr_array_add(sides, (void *)named);
    if (!load(search, sides, err) || (!named && !load_next_builds(search, err)))
        return false;
    for (guint i = 0; i < sides->len; i++)
        g_ptr_array_add(peers, runs_of(search, sides->pdata[i]));
    for (guint i = 0; i < MIN(search->builds->len, PEER_BUILDS); i++)
        g_ptr_array_add(peers,
                        runs_of(search, ((struct td_build *)search->builds->pdata[i])->name));
    search->whole = td_whole_extent(peers, sides->len);
    return true;
}

static const char *fault_of(const struct search *search, const struct td_stored_run *run)
{
    g_autofree char *text = run->fault ? NULL : td_extent_fault(&run->extent, &search->whole);
    return text ? td_measurements_text(search->reading->measurements, text) : run->fault;
}

static int64_t count_usable(const struct search *search, const char *build)
{
    const GArray *runs = runs_of(search, build);
    int64_t usable = 0;
    for (guint i = 0; i < runs->len; i++)
        usable += !fault_of(search, &g_array_index(runs, struct td_stored_run, i));
    return usable;
}

/* The policy's least number is of all models together, so a farm may have fewer on each. */
static int64_t enough_runs(const struct search *search)
{
    const struct td_build *candidate = search->reading->lineage->candidate;
    int64_t least = search->reading->policy->min_runs;
    return candidate ? CLAMP(runs_here(search, candidate), 1, least) : least;
}

enum selection {
    USABLE = 1,
    FAULTY = 2,
    ALL = USABLE | FAULTY
};

static void take(struct search *search, const char *build, enum td_role role, enum selection which)
{
    const GArray *runs = runs_of(search, build);
    for (guint i = 0; i < runs->len; i++) {
        struct td_chosen_run run = {g_array_index(runs, struct td_stored_run, i), role, false};
        run.stored.fault = fault_of(search, &run.stored);
        if (which & (run.stored.fault ? FAULTY : USABLE))
            g_array_append_val(search->chosen, run);
    }
}

/* Every build of the branch must have been counted, unless an earlier one has runs here. */
static bool has_run_on_branch(const struct search *search)
{
    const struct td_lineage *lineage = search->reading->lineage;
    for (guint i = 0; lineage->branch && i < lineage->on_branch->len; i++)
        if (runs_here(search, lineage->on_branch->pdata[i]) > 0)
            return true;
    return runs_here(search, lineage->named) > 0;
}

static void take_candidate(struct search *search)
{
    guint start = search->chosen->len;
    take(search, search->reading->lineage->candidate->name, TD_ROLE_CANDIDATE, ALL);
    bool has_run = has_run_on_branch(search);
    for (guint i = start; i < search->chosen->len; i++)
        g_array_index(search->chosen, struct td_chosen_run, i).has_run_on_branch = has_run;
}

/* Whether a build can be a baseline. If not, its faulty runs show among those left out. */
static bool try_as_baseline(struct search *search, const struct td_build *build)
{
    int64_t usable = count_usable(search, build->name);
    if (usable >= enough_runs(search)) {
        take(search, build->name, TD_ROLE_BASELINE, ALL);
        return true;
    }
    if (search->skips++ < NAMED_SKIPS) {
        take(search, build->name, TD_ROLE_BASELINE, FAULTY);
        g_string_append_printf(search->skipped, "; build %s has %d usable runs of %d needed",
                               build->name, (int)usable, (int)enough_runs(search));
    }
    return false;
}

/* Fills `pool` with up to `wanted` builds, and takes the others as history. */
static bool walk(struct search *search, guint wanted, GPtrArray *pool, struct td_error *err)
{
    for (guint i = 0; pool->len < wanted || search->history_runs < wanted_history(search); i++) {
        if (i == search->builds->len && !load_next_builds(search, err))
            return false;
        if (i == search->builds->len)
            break;
        const struct td_build *build = search->builds->pdata[i];
        if (pool->len < wanted && try_as_baseline(search, build)) {
            g_ptr_array_add(pool, (void *)build);
        } else if (search->history_runs < wanted_history(search)) {
            take(search, build->name, TD_ROLE_HISTORY, USABLE);
            search->history_runs += runs_here(search, build);
        }
    }
    return true;
}

static void say_why(GString *reason, const struct search *search, const GPtrArray *pool)
{
    const struct td_lineage *lineage = search->reading->lineage;
    const struct td_build *nearest = pool->len > 0 ? pool->pdata[0] : NULL;
    if (!nearest && !has_run_on_branch(search))
        g_string_printf(reason, "it has never run on %s", lineage->branch);
    else if (!nearest)
        g_string_printf(reason, "no earlier build of %s has enough usable runs", lineage->branch);
    else if (nearest->is_ancestor)
        g_string_printf(reason, "the nearest ancestor on %s with enough runs", lineage->branch);
    else
        g_string_printf(
            reason, "the latest build of %s with enough runs, since %s", lineage->branch,
            lineage->branch_point ? "the known ancestry has none"
                                  : "no ancestry leads there (see `tracedock commits add`)");
    if (nearest && nearest->is_ancestor &&
        !((const struct td_build *)pool->pdata[pool->len - 1])->is_ancestor)
        g_string_append(reason, "; the oldest builds are beyond the known ancestry");
    g_string_append(reason, search->skipped->str);
    if (search->skips > NAMED_SKIPS)
        g_string_append_printf(reason, "; %u more have too few", search->skips - NAMED_SKIPS);
}

static void record_choice(const struct search *search, const GPtrArray *pool)
{
    const struct td_lineage *lineage = search->reading->lineage;
    struct td_measurements *measurements = search->reading->measurements;
    struct td_baseline_choice *choice =
        td_baseline_choice_add(measurements->baselines, search->scenario, search->model);
    if (lineage->named) {
        bool has_runs = runs_here(search, lineage->named) > 0;
        choice->basis = has_runs ? TD_BASIS_NAMED : TD_BASIS_NONE;
        choice->reason = has_runs ? "--baseline names it" : "the named build has not run it";
        if (has_runs)
            g_ptr_array_add(choice->builds, (void *)lineage->named->name);
        return;
    }
    for (guint i = 0; i < pool->len; i++)
        g_ptr_array_add(choice->builds, (void *)((const struct td_build *)pool->pdata[i])->name);
    if (pool->len > 0) {
        const struct td_build *nearest = pool->pdata[0];
        choice->basis = nearest->is_ancestor ? TD_BASIS_ANCESTRY : TD_BASIS_TIME;
        choice->unmeasured_commits = td_commits_since(lineage, nearest);
    }
    g_autoptr(GString) reason = g_string_new(NULL);
    say_why(reason, search, pool);
    choice->reason = td_measurements_text(measurements, reason->str);
}

static bool choose(const struct td_reading *reading, const struct td_run_tally *where,
                   GArray *chosen, struct td_error *err)
{
    struct td_lineage *lineage = reading->lineage;
    g_auto(search_state) search = start_search(reading, where->scenario, where->model, chosen);
    g_autoptr(GPtrArray) pool = g_ptr_array_new();
    guint wanted = lineage->named ? 0 : (guint)MIN(reading->query->baseline_builds, G_MAXUINT);
    if (!load_peers(&search, lineage->named ? lineage->named->name : NULL, err) ||
        !walk(&search, wanted, pool, err))
        return false;
    if (search.builds->len == 0 && !td_lineage_count(lineage, G_MAXUINT, err))
        return false;
    if (lineage->named)
        take(&search, lineage->named->name, TD_ROLE_BASELINE, ALL);
    if (lineage->candidate)
        take_candidate(&search);
    if (lineage->named || lineage->branch)
        record_choice(&search, pool);
    return true;
}

/* The build whose scenarios and models the candidate is expected to have run too, or NULL. */
static bool find_example(const struct td_reading *reading, const struct td_build **out,
                         struct td_error *err)
{
    struct td_lineage *lineage = reading->lineage;
    *out = lineage->named;
    for (guint i = 0; !*out && i < lineage->earlier->len; i++) {
        if (!td_lineage_count(lineage, i + 1, err))
            return false;
        const struct td_build *build = lineage->earlier->pdata[i];
        *out = build->runs >= reading->policy->min_runs ? build : NULL;
    }
    return true;
}

static int by_scenario_and_model(const void *a, const void *b)
{
    const struct td_run_tally *const *first = a, *const *second = b;
    int order = strcmp((*first)->scenario, (*second)->scenario);
    return order ? order : strcmp((*first)->model, (*second)->model);
}

static int age_of(const struct td_lineage *lineage, const struct td_chosen_run *run)
{
    const struct td_build *build = g_hash_table_lookup(lineage->builds, run->stored.build);
    return build == lineage->candidate ? -2 : build->distance;
}

static int oldest_first(const void *a, const void *b, void *lineage)
{
    const struct td_chosen_run *first = a, *second = b;
    int order = age_of(lineage, second) - age_of(lineage, first);
    if (order)
        return order;
    if (first->stored.run_at != second->stored.run_at)
        return first->stored.run_at < second->stored.run_at ? -1 : 1;
    return TD_COMPARE(first->stored.id, second->stored.id);
}

GArray *td_choose_runs(const struct td_reading *reading, struct td_error *err)
{
    const struct td_build *builds[] = {reading->lineage->candidate, NULL};
    if (!find_example(reading, &builds[1], err))
        return NULL;
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++)
        if (builds[i])
            g_ptr_array_extend(places, builds[i]->tallies, NULL, NULL);
    g_ptr_array_sort(places, by_scenario_and_model);

    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(struct td_chosen_run));
    for (guint i = 0; i < places->len; i++) {
        bool is_repeat = i > 0 && !by_scenario_and_model(&places->pdata[i - 1], &places->pdata[i]);
        if (!is_repeat && !choose(reading, places->pdata[i], chosen, err))
            return NULL;
    }
    g_array_sort_with_data(chosen, oldest_first, (void *)reading->lineage);
    return g_steal_pointer(&chosen);
}

GArray *td_choose_runs_of(const struct td_reading *reading, const char *build, const char *scenario,
                          const char *model, struct td_error *err)
{
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(struct td_chosen_run));
    g_auto(search_state) search = start_search(reading, scenario, model, chosen);
    if (!load_peers(&search, build, err))
        return NULL;
    if (count_usable(&search, build) >= enough_runs(&search))
        take(&search, build, TD_ROLE_BASELINE, USABLE);
    return g_steal_pointer(&chosen);
}

struct td_run *td_add_chosen_run(struct td_measurements *measurements,
                                 const struct td_chosen_run *run)
{
    return td_measurements_add_run(measurements,
                                   &(struct td_run){.id = run->stored.id,
                                                    .build = run->stored.build,
                                                    .scenario = run->stored.scenario,
                                                    .model = run->stored.model,
                                                    .device = run->stored.device,
                                                    .role = run->role,
                                                    .has_run_on_branch = run->has_run_on_branch});
}
