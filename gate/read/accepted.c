#include "gate/read/accepted.h"

#include "gate/read/read.h"
#include "store/acceptances.h"

#include <math.h>

/* A step on the branch is taken for an accepted change between these shares of its size. The upper
 * one allows for a change on one model of two, whose size is known only as their mean. */
#define LEAST_SHARE 0.7
#define MOST_SHARE 2.5

/* If the branch has moved by more since an accepted build forked, its runs are no fair baseline. */
#define MOST_DIVERGENCE 0.1

/* An acceptance of another build than the candidate. */
struct barrier {
    const struct td_acceptance *acceptance;
    const struct td_commit *commit; /* by which it reached the candidate, if ancestry tells */
    bool *descendants;              /* of that; found when first needed */
    int distance;                   /* otherwise where it is in the lineage, or -1 */
};

/* One metric on one model. */
struct track {
    const struct td_reading *reading;
    struct td_series *series;
    const struct td_baseline_choice *choice;
};

static void clear_barrier(void *barrier)
{
    g_free(((struct barrier *)barrier)->descendants);
}

static bool covers(const struct td_acceptance *acceptance, const struct td_series *series)
{
    return g_str_equal(acceptance->metric, series->name) &&
           td_label_matches(series->scenario, acceptance->scenario);
}

static int distance_of(const struct td_lineage *lineage, const struct td_acceptance *acceptance)
{
    for (guint i = lineage->earlier->len; i-- > 0;) {
        const struct td_build *build = lineage->earlier->pdata[i];
        const char *commit = build->commit_label;
        if (build->name == acceptance->build ||
            (commit && (commit == acceptance->commit || commit == acceptance->merged_as)))
            return (int)i;
    }
    return -1;
}

static struct barrier barrier_of(const struct td_lineage *lineage,
                                 const struct td_acceptance *acceptance)
{
    const char *hashes[] = {acceptance->commit, acceptance->merged_as};
    for (size_t i = 0; i < G_N_ELEMENTS(hashes); i++) {
        const struct td_commit *commit = td_graph_find(lineage->graph, hashes[i]);
        if (td_set_has(lineage->ancestors, commit))
            return (struct barrier){acceptance, commit, NULL, -1};
    }
    return (struct barrier){acceptance, NULL, NULL, distance_of(lineage, acceptance)};
}

static const struct td_build *build_of(const struct track *track, const char *name)
{
    return g_hash_table_lookup(track->reading->lineage->builds, name);
}

static bool lacks_change(const struct track *track, struct barrier *barrier, const char *name)
{
    const struct td_commit_graph *graph = track->reading->lineage->graph;
    const struct td_build *build = build_of(track, name);
    if (build == track->reading->lineage->named || name == barrier->acceptance->build)
        return false;
    if (!barrier->commit)
        return barrier->distance >= 0 && build->distance > barrier->distance;
    if (!barrier->descendants) {
        barrier->descendants = td_graph_new_set(graph);
        td_graph_add_descendants(graph, barrier->commit, barrier->descendants);
    }
    return !td_set_has(barrier->descendants, build->commit);
}

static bool is_earlier_run(const struct track *track, const struct td_run *run)
{
    return run->scenario == track->series->scenario && run->model == track->choice->model &&
           (run->role == TD_ROLE_BASELINE || run->role == TD_ROLE_HISTORY);
}

/* NaN if the build lacks the metric. */
static double mean_of(const struct track *track, const struct td_build *build)
{
    double sum = 0, count = 0;
    for (guint i = 0; i < track->series->points->len; i++) {
        const struct td_point *point = &g_array_index(track->series->points, struct td_point, i);
        if (point->run->build == build->name && is_earlier_run(track, point->run)) {
            sum += point->value;
            count++;
        }
    }
    return count > 0 ? sum / count : NAN;
}

/* Of struct td_build, nearest first: those of the lineage that were read for this model. */
static GPtrArray *builds_read(const struct track *track)
{
    GPtrArray *builds = g_ptr_array_new();
    const GPtrArray *runs = track->reading->measurements->runs;
    const char *last = NULL;
    for (guint i = runs->len; i-- > 0;) {
        const struct td_run *run = runs->pdata[i];
        if (run->build == last || !is_earlier_run(track, run))
            continue;
        last = run->build;
        if (build_of(track, last)->distance >= 0)
            g_ptr_array_add(builds, (void *)build_of(track, last));
    }
    return builds;
}

/* A squash leaves no trace in ancestry, but its step shows on the branch. Such a guess only keeps
 * older builds out of a pool and of history: the nearest baseline stays, and nothing passes by it.
 */
static int find_squash(const struct track *track, const GPtrArray *builds,
                       const struct td_acceptance *acceptance)
{
    const struct td_build *accepted = build_of(track, acceptance->build);
    if ((accepted && accepted->is_on_branch) || track->choice->builds->len == 0)
        return -1;
    int nearest = build_of(track, track->choice->builds->pdata[0])->distance;
    for (guint i = 0; i + 1 < builds->len; i++) {
        const struct td_build *newer = builds->pdata[i];
        if (newer->distance < nearest || newer->first_at < acceptance->first_run_at)
            continue;
        double share = log(mean_of(track, newer) / mean_of(track, builds->pdata[i + 1])) /
                       log1p(acceptance->change_percent / 100);
        if (share >= LEAST_SHARE && share <= MOST_SHARE)
            return newer->distance;
    }
    return -1;
}

/* Whether the metric has moved on the branch since the accepted build forked from it. */
static bool has_diverged(const struct track *track, const GPtrArray *builds,
                         const struct barrier *barrier)
{
    const struct td_commit_graph *graph = track->reading->lineage->graph;
    g_autofree bool *shared = td_graph_new_set(graph);
    td_graph_add_ancestors(graph, td_graph_find(graph, barrier->acceptance->commit), shared);
    double latest = mean_of(track, build_of(track, track->choice->builds->pdata[0]));
    for (guint i = 0; i < builds->len; i++) {
        const struct td_build *build = builds->pdata[i];
        if (td_set_has(shared, build->commit))
            return fabs(latest / mean_of(track, build) - 1) > MOST_DIVERGENCE;
    }
    return false;
}

static void drop_builds(const struct track *track, GHashTable *names)
{
    struct td_series *series = track->series;
    if (!series->runs) {
        series->runs = g_ptr_array_new();
        const GPtrArray *all = track->reading->measurements->runs;
        for (guint i = 0; i < all->len; i++)
            if (((const struct td_run *)all->pdata[i])->scenario == series->scenario)
                g_ptr_array_add(series->runs, all->pdata[i]);
    }
    guint kept = 0;
    for (guint i = 0; i < series->runs->len; i++) {
        struct td_run *run = series->runs->pdata[i];
        if (!is_earlier_run(track, run) || !g_hash_table_contains(names, run->build))
            series->runs->pdata[kept++] = run;
    }
    g_ptr_array_set_size(series->runs, (int)kept);
    kept = 0;
    for (guint i = 0; i < series->points->len; i++) {
        struct td_point point = g_array_index(series->points, struct td_point, i);
        if (!is_earlier_run(track, point.run) || !g_hash_table_contains(names, point.run->build))
            g_array_index(series->points, struct td_point, kept++) = point;
    }
    g_array_set_size(series->points, kept);
}

static void doubt(const struct track *track, const char *build, const char *why)
{
    const struct td_build *candidate = track->reading->lineage->candidate;
    if (!td_build_runs(candidate, track->series->scenario, track->choice->model))
        return;
    g_autofree char *text = g_strdup_printf(
        "no baseline has the change that was accepted in build %s, and %s", build, why);
    track->series->doubt = td_measurements_text(track->reading->measurements, text);
}

/* They are the baseline of this metric alone, so they stay out of the measurements' own runs. */
static bool add_stand_ins(const struct track *track, const char *build,
                          struct td_baseline_choice *choice, struct td_error *err)
{
    const struct td_reading *reading = track->reading;
    struct td_measurements *measurements = reading->measurements;
    g_autoptr(GArray) chosen =
        td_choose_runs_of(reading, build, choice->scenario, choice->model, err);
    if (!chosen)
        return false;
    if (chosen->len == 0) {
        doubt(track, build, "that build has too few usable runs");
        return true;
    }
    g_ptr_array_add(choice->builds, (void *)build);
    g_autoptr(GPtrArray) runs = g_ptr_array_new(), names = g_ptr_array_new();
    for (guint i = 0; i < chosen->len; i++) {
        td_add_chosen_run(measurements, &g_array_index(chosen, struct td_chosen_run, i));
        struct td_run *run =
            g_ptr_array_steal_index(measurements->runs, measurements->runs->len - 1);
        g_ptr_array_add(measurements->stand_ins, run);
        g_ptr_array_add(track->series->runs, run);
        g_ptr_array_add(runs, run);
    }
    g_ptr_array_add(names, (void *)track->series->name);
    return td_read_metrics_of(reading->db, measurements, reading->policy, runs, names, err);
}

/* Gives the metric a choice of its own, if `barrier` has cut into the model's. */
static bool replace_baseline(const struct track *track, GHashTable *dropped,
                             const struct barrier *barrier, struct td_error *err)
{
    struct td_measurements *measurements = track->reading->measurements;
    const GPtrArray *pool = track->choice->builds;
    struct td_baseline_choice *choice = td_baseline_choice_add(
        measurements->baselines, track->choice->scenario, track->choice->model);
    choice->metric = track->series->name;
    choice->basis = TD_BASIS_ACCEPTANCE;
    for (guint i = 0; i < pool->len; i++)
        if (!g_hash_table_contains(dropped, pool->pdata[i]))
            g_ptr_array_add(choice->builds, pool->pdata[i]);
    const char *build = barrier->acceptance->build;
    g_autofree char *reason = g_strdup_printf(
        "%s the change that was accepted in build %s",
        choice->builds->len > 0 ? "older builds lack" : "no measured build of the branch has",
        build);
    choice->reason = td_measurements_text(measurements, reason);
    return choice->builds->len > 0 || add_stand_ins(track, build, choice, err);
}

/* Of two that the baseline lacks, the runs of the later one have more of the candidate's history.
 */
static bool is_later(const struct barrier *barrier, const struct barrier *other)
{
    if (barrier->commit && other->commit)
        return barrier->commit->place > other->commit->place;
    return barrier->commit || (!other->commit && barrier->distance < other->distance);
}

static bool apply_to_track(const struct track *track, const GPtrArray *barriers,
                           struct td_error *err)
{
    g_autoptr(GPtrArray) builds = builds_read(track);
    g_autoptr(GHashTable) dropped = g_hash_table_new(NULL, NULL);
    const GPtrArray *pool = track->choice->builds;
    const struct barrier *into_pool = NULL, *past_pool = NULL;
    for (guint i = 0; i < barriers->len; i++) {
        struct barrier *barrier = barriers->pdata[i];
        bool is_placed = barrier->commit || barrier->distance >= 0;
        int squash = is_placed ? -1 : find_squash(track, builds, barrier->acceptance);
        for (guint k = 0; k < builds->len; k++) {
            const struct td_build *build = builds->pdata[k];
            if (squash >= 0 ? build->distance <= squash
                            : !lacks_change(track, barrier, build->name))
                continue;
            g_hash_table_add(dropped, (void *)build->name);
            if (g_ptr_array_find((GPtrArray *)pool, build->name, NULL))
                into_pool = barrier;
            if (pool->len > 0 && build->name == pool->pdata[0] &&
                (!past_pool || is_later(barrier, past_pool)))
                past_pool = barrier;
        }
    }
    if (past_pool && has_diverged(track, builds, past_pool))
        doubt(track, past_pool->acceptance->build, "the branch has moved since that build forked");
    if (g_hash_table_size(dropped) > 0)
        drop_builds(track, dropped);
    return !into_pool || replace_baseline(track, dropped, past_pool ? past_pool : into_pool, err);
}

static bool candidate_has(const struct td_series *series)
{
    for (guint i = 0; i < series->points->len; i++)
        if (g_array_index(series->points, struct td_point, i).run->role == TD_ROLE_CANDIDATE)
            return true;
    return false;
}

static void mark_accepted(struct td_measurements *measurements, struct td_series *series,
                          const struct td_acceptance *acceptance)
{
    if (acceptance->only_absence && candidate_has(series))
        return; /* its runs were only late, and nobody has seen these values */
    const char *reason = acceptance->reason;
    g_autofree char *text =
        g_strdup_printf("accepted by %s at %s%s%s", acceptance->accepted_by,
                        acceptance->accepted_at.rounded, reason ? ": " : "", reason ? reason : "");
    series->accepted = td_measurements_text(measurements, text);
}

static bool apply_to_series(const struct td_reading *reading, struct td_series *series,
                            GArray *all_barriers, guint choices, struct td_error *err)
{
    g_autoptr(GPtrArray) barriers = g_ptr_array_new();
    for (guint i = 0; i < all_barriers->len; i++) {
        struct barrier *barrier = &g_array_index(all_barriers, struct barrier, i);
        if (!covers(barrier->acceptance, series))
            continue;
        if (g_strcmp0(barrier->acceptance->build, reading->query->candidate) == 0)
            mark_accepted(reading->measurements, series, barrier->acceptance);
        else
            g_ptr_array_add(barriers, barrier);
    }
    for (guint i = 0; barriers->len > 0 && i < choices; i++) {
        struct track track = {reading, series, reading->measurements->baselines->pdata[i]};
        if (track.choice->scenario == series->scenario && !apply_to_track(&track, barriers, err))
            return false;
    }
    return true;
}

bool td_apply_acceptances(const struct td_reading *reading, struct td_error *err)
{
    struct td_measurements *measurements = reading->measurements;
    struct td_acceptance_choice all = {.project = reading->query->project};
    g_autoptr(GArray) acceptances = td_acceptance_list(reading->db, &all, measurements->texts, err);
    if (!acceptances)
        return false;
    g_autoptr(GArray) barriers = g_array_new(false, false, sizeof(struct barrier));
    g_array_set_clear_func(barriers, clear_barrier);
    for (guint i = 0; i < acceptances->len; i++) {
        struct barrier barrier =
            barrier_of(reading->lineage, &g_array_index(acceptances, struct td_acceptance, i));
        g_array_append_val(barriers, barrier);
    }
    guint choices = measurements->baselines->len; /* those for single metrics follow */
    for (guint i = 0; i < measurements->series->len; i++)
        if (!apply_to_series(reading, measurements->series->pdata[i], barriers, choices, err))
            return false;
    return true;
}
