#include "server/pages/series.h"

#include "gate/read/read.h"
#include "gate/stats/summary.h"

#include <math.h>

/* Takes for each label that was not given the likeliest value that fits the others. */
static bool choose_track(struct td_shown_series *series, const char *build, struct td_error *err)
{
    struct td_track *track = &series->query.track;
    series->branches = td_select_branch_choices(&series->query, build, err);
    if (!series->branches)
        return false;
    if (!track->branch)
        track->branch = series->branches->len
                            ? g_array_index(series->branches, struct td_history_choice, 0).branch
                            : "";
    series->settings = td_select_setting_choices(&series->query, build, err);
    if (!series->settings)
        return false;
    for (guint i = 0; i < series->settings->len; i++) {
        const struct td_history_choice *choice =
            &g_array_index(series->settings, struct td_history_choice, i);
        if (td_label_matches(choice->scenario, track->scenario) &&
            td_label_matches(choice->model, track->model)) {
            track->scenario = choice->scenario;
            track->model = choice->model;
        }
    }
    track->scenario = track->scenario ? track->scenario : "";
    track->model = track->model ? track->model : "";
    return true;
}

static guint skipped_to_show(const GArray *newest_first, const char *build, guint skipped)
{
    for (guint age = 0; build && age < newest_first->len; age++) {
        bool is_shown = age >= skipped && age < skipped + TD_SHOWN_BUILDS;
        if (!is_shown &&
            g_str_equal(g_array_index(newest_first, struct td_track_build, age).build, build))
            return age - MIN(age, TD_SHOWN_BUILDS / 2);
    }
    return skipped < newest_first->len ? skipped : 0;
}

static struct td_shown_build *build_named(const struct td_shown_series *series, const char *name)
{
    for (guint i = 0; i < series->builds->len; i++)
        if (g_str_equal(td_shown_build_at(series, i)->name, name))
            return td_shown_build_at(series, i);
    return NULL;
}

static bool read_builds(struct td_shown_series *series, const char *build, guint skipped,
                        struct td_error *err)
{
    g_autoptr(GArray) all = td_select_track_builds(&series->query, err);
    if (!all)
        return false;
    series->newer = skipped_to_show(all, build, skipped);
    guint count = MIN(all->len - series->newer, TD_SHOWN_BUILDS);
    series->older = all->len - series->newer - count;
    for (guint age = series->newer + count; age-- > series->newer;) {
        const struct td_track_build *stored = &g_array_index(all, struct td_track_build, age);
        struct td_shown_build shown = {.name = stored->build,
                                       .commit = stored->commit,
                                       .runs =
                                           g_array_new(false, false, sizeof(struct td_shown_run))};
        g_array_append_val(series->builds, shown);
    }
    if (count > 0)
        series->chosen = build ? build_named(series, build) : td_shown_build_at(series, count - 1);
    return true;
}

/* As the gate reads them, so a value of another unit or origin than the newest is dropped. The runs
 * that count are read first, so that they decide that. */
static const struct td_series *read_values(const struct td_history_query *query, const GArray *runs,
                                           struct td_measurements *all, struct td_error *err)
{
    g_autoptr(GPtrArray) sound = g_ptr_array_new(), faulty = g_ptr_array_new();
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run_summary *run = &g_array_index(runs, struct td_run_summary, i);
        td_measurements_add_run(all, &(struct td_run){.id = run->id,
                                                      .build = run->build,
                                                      .scenario = query->track.scenario,
                                                      .role = TD_ROLE_HISTORY});
        g_ptr_array_add(run->fault ? faulty : sound, all->runs->pdata[i]);
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (void *)query->metric);
    g_autoptr(GArray) no_rules = g_array_new(false, false, sizeof(struct td_rule));
    const struct td_policy policy = {.rules = no_rules};
    if (!td_read_metrics_of(query->db, all, &policy, sound, names, err) ||
        !td_read_metrics_of(query->db, all, &policy, faulty, names, err))
        return NULL;
    return td_measurements_series(all, query->track.scenario, query->metric);
}

static void find_level(struct td_shown_build *build)
{
    g_autofree double *values = g_new(double, build->runs->len);
    for (guint i = 0; i < build->runs->len; i++) {
        const struct td_shown_run *run = &g_array_index(build->runs, struct td_shown_run, i);
        if (!run->stored.fault && !isnan(run->value))
            values[build->counted++] = run->value;
    }
    build->level = build->counted ? td_median_of((struct td_group){values, build->counted}) : NAN;
}

static bool read_runs(struct td_shown_series *series, struct td_error *err)
{
    const struct td_history_query *query = &series->query;
    g_autoptr(GArray) runs =
        td_select_history_runs(query, series->newer, series->builds->len,
                               series->chosen ? series->chosen->name : NULL, err);
    g_autoptr(td_measurements) all = td_measurements_new();
    const struct td_series *values = runs ? read_values(query, runs, all, err) : NULL;
    if (!values)
        return false;
    g_autoptr(GHashTable) by_run = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < values->points->len; i++) {
        struct td_point *point = &g_array_index(values->points, struct td_point, i);
        g_hash_table_insert(by_run, (void *)&point->run->id, &point->value);
    }
    for (guint i = 0; i < runs->len; i++) {
        struct td_shown_run run = {g_array_index(runs, struct td_run_summary, i), NAN};
        struct td_shown_build *build = build_named(series, run.stored.build);
        const double *value = g_hash_table_lookup(by_run, &run.stored.id);
        if (build && value) {
            run.value = *value;
            series->unit = g_string_chunk_insert_const(query->texts, values->unit);
            series->direction = td_direction_names[values->direction];
        }
        if (build)
            g_array_append_val(build->runs, run);
    }
    for (guint i = 0; i < series->builds->len; i++)
        find_level(td_shown_build_at(series, i));
    return true;
}

static bool read_decisions(struct td_shown_series *series, struct td_error *err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < series->builds->len; i++)
        g_ptr_array_add(names, (void *)td_shown_build_at(series, i)->name);
    g_autoptr(GArray) decisions = td_select_decisions(&series->query, names, err);
    for (guint i = 0; decisions && i < decisions->len; i++)
        td_shown_build_at(series, i)->decision = g_array_index(decisions, struct td_decision, i);
    return decisions != NULL;
}

static bool read_changes(struct td_shown_series *series, struct td_error *err)
{
    GArray *changes = series->changes = td_select_history_changes(&series->query, err);
    for (guint i = 0; changes && i < changes->len; i++) {
        const struct td_listed_change *change = &g_array_index(changes, struct td_listed_change, i);
        struct td_shown_build *build = build_named(series, change->build);
        if (build && g_str_equal(change->kind, td_change_kind_name(TD_CHANGE_STEP)))
            build->step = change;
    }
    return changes != NULL;
}

static void clear_build(void *build)
{
    g_array_unref(((struct td_shown_build *)build)->runs);
}

struct td_shown_series *td_shown_series_read(const struct td_history_query *query,
                                             const char *build, guint skipped, struct td_error *err)
{
    g_autoptr(td_shown_series) series = g_new0(struct td_shown_series, 1);
    series->query = *query;
    series->builds = g_array_new(false, false, sizeof(struct td_shown_build));
    g_array_set_clear_func(series->builds, clear_build);
    bool is_read = td_db_begin_reading(query->db, err) && choose_track(series, build, err) &&
                   read_builds(series, build, skipped, err) && read_runs(series, err) &&
                   read_decisions(series, err) && read_changes(series, err);
    td_db_rollback(query->db);
    return is_read ? g_steal_pointer(&series) : NULL;
}

void td_shown_series_free(struct td_shown_series *series)
{
    g_clear_pointer(&series->branches, g_array_unref);
    g_clear_pointer(&series->settings, g_array_unref);
    g_clear_pointer(&series->changes, g_array_unref);
    g_array_unref(series->builds);
    g_free(series);
}
