#include "gate/detect/causes.h"

#include "base/heap.h"
#include "gate/detect/history.h"
#include "gate/explain/answer.h"
#include "gate/search/growth.h"

#include <math.h>

enum {
    MOST_GROUPS = 10, /* of a track; the older ones were explained when they were new */
    STEP_BUILDS = 10, /* on each side */
    DRIFT_BUILDS = 5,
};

/* The places of builds in a series, from `first` to before `end`. */
struct window {
    size_t first, end;
};

static const struct td_change_point *point_at(const GArray *found, guint index)
{
    return &g_array_index(found, struct td_change_point, index);
}

/* Neither side reaches past another step of the metric. */
static void find_windows(const GArray *found, const struct td_change_point *point,
                         struct window *before, struct window *after)
{
    size_t at = point->index;
    if (point->kind == TD_CHANGE_DRIFT) {
        *before = (struct window){0};
        *after = (struct window){at + 1 - MIN(at + 1, DRIFT_BUILDS), at + 1};
        return;
    }
    *before = (struct window){at - MIN(at, STEP_BUILDS), at};
    *after = (struct window){at, at + STEP_BUILDS};
    for (guint i = 0; i < found->len; i++) {
        const struct td_change_point *other = point_at(found, i);
        if (other->kind != TD_CHANGE_STEP || other->metric != point->metric)
            continue;
        if (other->index < at)
            before->first = MAX(before->first, other->index);
        else if (other->index > at)
            after->end = MIN(after->end, other->index);
    }
}

static bool holds(struct window window, size_t place)
{
    return place >= window.first && place < window.end;
}

static void add_runs(GArray *runs, GPtrArray *devices, struct td_stretch build,
                     enum td_stored_role role)
{
    for (size_t i = 0; i < build.count; i++) {
        const struct td_run *run = build.points[i].run;
        guint device = devices->len;
        if (!g_ptr_array_find(devices, run->device, &device))
            g_ptr_array_add(devices, (void *)run->device);
        g_array_append_vals(runs, &(struct td_weighted_run){run->id, role, .peers = device}, 1);
    }
}

/* Runs are compared within their devices, unless that leaves out most of them. Takes `runs`. */
static GArray *weigh(GArray *runs)
{
    g_autoptr(GArray) by_device = g_array_copy(runs), together = runs;
    td_weigh_runs(by_device);
    if (2 * by_device->len >= runs->len)
        return g_steal_pointer(&by_device);
    for (guint i = 0; i < together->len; i++)
        g_array_index(together, struct td_weighted_run, i).peers = 0;
    td_weigh_runs(together);
    return g_steal_pointer(&together);
}

static GArray *runs_around(struct td_series *series, const GArray *found,
                           const struct td_change_point *point)
{
    struct window before, after;
    find_windows(found, point, &before, &after);
    GArray *runs = g_array_new(false, false, sizeof(struct td_weighted_run));
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    size_t place = 0;
    for (struct td_stretch rest = td_history_sort(series), build;
         td_history_take(&rest, TD_SAME_BUILD, &build);) {
        const struct td_run *run = build.points->run;
        bool is_of_track = td_run_is_of_track(run);
        if (g_str_equal(run->build, point->previous_build) || (is_of_track && holds(before, place)))
            add_runs(runs, devices, build, TD_STORED_BASELINE);
        else if (is_of_track && holds(after, place))
            add_runs(runs, devices, build, TD_STORED_CANDIDATE);
        place += is_of_track;
    }
    return weigh(runs);
}

static void free_question(void *question)
{
    g_array_unref(((struct td_question *)question)->runs);
    g_free(question);
}

static int worst_first(const void *a, const void *b)
{
    const struct td_question *const *first = a, *const *second = b;
    double first_size = fabs((*first)->candidate / (*first)->baseline - 1);
    double second_size = fabs((*second)->candidate / (*second)->baseline - 1);
    return TD_COMPARE(second_size, first_size);
}

static GPtrArray *questions_of(struct td_measurements *searched, const GArray *found, size_t group)
{
    GPtrArray *questions = g_ptr_array_new_with_free_func(free_question);
    for (guint i = 0; i < found->len; i++) {
        const struct td_change_point *point = point_at(found, i);
        if (point->group != group || point->verdict != TD_CHANGE_REGRESSION)
            continue;
        struct td_series *series = td_measurements_series(searched, point->scenario, point->metric);
        struct td_question question = {.scenario = point->scenario,
                                       .metric = point->metric,
                                       .unit = point->unit,
                                       .model = point->model,
                                       .baseline = point->before,
                                       .candidate = point->after,
                                       .has_changed = true,
                                       .runs = runs_around(series, found, point)};
        g_ptr_array_add(questions, g_memdup2(&question, sizeof question));
    }
    g_ptr_array_sort(questions, worst_first);
    return questions;
}

static int latest_first(const void *a, const void *b)
{
    const struct td_change_point *first = a, *second = b;
    return TD_COMPARE(second->index, first->index);
}

void td_explain_changes(PGconn *db, struct td_measurements *searched, const GArray *found,
                        struct td_detection *result)
{
    g_ptr_array_set_size(result->explanations, (int)result->groups);
    g_autoptr(GArray) latest = g_array_copy((GArray *)found);
    g_array_sort(latest, latest_first);
    struct td_error err;
    for (guint i = 0, groups = 0, chosen; i < latest->len && groups < MOST_GROUPS; i++) {
        const struct td_change_point *point = point_at(latest, i);
        void **explanation = &result->explanations->pdata[point->group];
        if (point->verdict != TD_CHANGE_REGRESSION || *explanation)
            continue;
        g_autoptr(GPtrArray) questions = questions_of(searched, found, point->group);
        *explanation = td_answer(&(struct td_inquiry){db, result->texts, &err}, questions, &chosen);
        groups++;
        if (!*explanation) {
            g_ptr_array_add(result->warnings,
                            g_strdup_printf("the change at build %s was not explained: %s",
                                            point->build, err.message));
            return;
        }
    }
}
