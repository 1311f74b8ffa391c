#include "gate/detect/history.h"

#include "gate/stats/summary.h"

static int compare_points(const void *a, const void *b)
{
    const struct td_run *first = ((const struct td_point *)a)->run;
    const struct td_run *second = ((const struct td_point *)b)->run;
    if (first->model != second->model)
        return strcmp(first->model, second->model);
    if (first->build != second->build)
        return first->build_index < second->build_index ? -1 : 1;
    return strcmp(first->device, second->device);
}

struct td_stretch td_history_sort(struct td_series *series)
{
    g_array_sort(series->points, compare_points);
    return (struct td_stretch){(const void *)series->points->data, series->points->len};
}

static const char *label_of(const struct td_run *run, enum td_shared shared)
{
    const char *labels[] = {
        [TD_SAME_MODEL] = run->model, [TD_SAME_BUILD] = run->build, [TD_SAME_DEVICE] = run->device};
    return labels[shared];
}

bool td_history_take(struct td_stretch *rest, enum td_shared shared, struct td_stretch *taken)
{
    if (!rest->count)
        return false;
    const char *label = label_of(rest->points->run, shared);
    size_t count = 1;
    while (count < rest->count && label_of(rest->points[count].run, shared) == label)
        count++;
    *taken = (struct td_stretch){rest->points, count};
    *rest = (struct td_stretch){rest->points + count, rest->count - count};
    return true;
}

double td_history_median(struct td_stretch stretch)
{
    g_autofree double *values = g_new(double, stretch.count);
    for (size_t i = 0; i < stretch.count; i++)
        values[i] = stretch.points[i].value;
    return td_median_of((struct td_group){values, stretch.count});
}

bool td_rule_is_watched(const struct td_rule *rule)
{
    return rule->mode == TD_MODE_GATE || (rule->mode == TD_MODE_REPORT && rule->name);
}

bool td_run_is_of_track(const struct td_run *run)
{
    return run->role != TD_ROLE_BASELINE;
}
