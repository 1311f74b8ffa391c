#include "gate/detect/changes.h"

#include "gate/detect/drift.h"

#include <math.h>

static bool passes_floors(const struct td_rule *rule, double from, double change)
{
    return fabs(change) > fmax(rule->floor * fabs(from), rule->absolute_floor);
}

static enum td_change_verdict verdict_of(const struct td_rule *rule, struct td_step step)
{
    if (rule->direction == TD_NO_DIRECTION)
        return TD_CHANGE_NEUTRAL;
    bool rose = step.after > step.before;
    bool is_worse = rule->direction == TD_LOWER_IS_BETTER ? rose : !rose;
    return is_worse ? TD_CHANGE_REGRESSION : TD_CHANGE_IMPROVEMENT;
}

static struct td_change_point change_point_of(const struct td_history *history,
                                              enum td_change_kind kind, struct td_step step,
                                              const char *previous_build, const char *build,
                                              GStringChunk *texts)
{
    double percent = 100 * (step.after - step.before) / fabs(step.before);
    return (struct td_change_point){
        .project = g_string_chunk_insert_const(texts, history->project),
        .branch = g_string_chunk_insert_const(texts, history->branch),
        .scenario = g_string_chunk_insert_const(texts, history->series->scenario),
        .model = g_string_chunk_insert_const(texts, history->points.points->run->model),
        .metric = g_string_chunk_insert_const(texts, history->series->name),
        .unit = g_string_chunk_insert_const(texts, history->series->unit),
        .kind = kind,
        .verdict = verdict_of(&history->rule, step),
        .build = g_string_chunk_insert_const(texts, build),
        .previous_build = g_string_chunk_insert_const(texts, previous_build),
        .index = step.at,
        .before = step.before,
        .after = step.after,
        .change_percent = isfinite(percent) ? percent : NAN};
}

static GArray *steps_past_floors(struct td_group series, const struct td_rule *rule)
{
    g_autoptr(GArray) all = td_find_steps(series);
    GArray *steps = g_array_new(false, false, sizeof(struct td_step));
    for (guint i = 0; i < all->len; i++) {
        const struct td_step *step = &g_array_index(all, struct td_step, i);
        if (passes_floors(rule, step->before, step->after - step->before))
            g_array_append_vals(steps, step, 1);
    }
    return steps;
}

static bool drift_counts(const struct td_rule *rule, double pinned, struct td_drift drift)
{
    double whole = drift.level - pinned;
    bool point_the_same_way = whole * drift.unexplained > 0;
    return point_the_same_way && passes_floors(rule, pinned, whole) &&
           passes_floors(rule, pinned, drift.unexplained);
}

void td_find_changes(const struct td_history *history, GArray *change_points, GStringChunk *texts)
{
    g_autofree double *values = g_new(double, history->points.count);
    g_autofree const char **builds = g_new(const char *, history->points.count);
    struct td_pinned pinned = {.value = NAN};
    size_t count = 0;
    for (struct td_stretch rest = history->points, build;
         td_history_take(&rest, TD_SAME_BUILD, &build);) {
        const struct td_run *run = build.points->run;
        double value = td_history_median(build);
        if (td_run_is_of_track(run)) {
            builds[count] = run->build;
            values[count++] = value;
        }
        if (g_strcmp0(run->build, history->pinned) == 0)
            pinned = (struct td_pinned){
                .value = value, .next = count, .in_series = td_run_is_of_track(run)};
    }
    if (!count)
        return;

    struct td_group series = {values, count};
    g_autoptr(GArray) steps = steps_past_floors(series, &history->rule);
    for (guint i = 0; i < steps->len; i++) {
        struct td_step step = g_array_index(steps, struct td_step, i);
        struct td_change_point point = change_point_of(history, TD_CHANGE_STEP, step,
                                                       builds[step.at - 1], builds[step.at], texts);
        g_array_append_val(change_points, point);
    }
    struct td_drift drift;
    if (!isnan(pinned.value) && td_find_drift(series, pinned, steps, &drift) &&
        drift_counts(&history->rule, pinned.value, drift)) {
        struct td_step whole = {count - 1, pinned.value, drift.level};
        struct td_change_point point = change_point_of(history, TD_CHANGE_DRIFT, whole,
                                                       history->pinned, builds[whole.at], texts);
        g_array_append_val(change_points, point);
    }
}
