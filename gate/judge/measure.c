/* From a series to an estimate per model. */
#include "base/heap.h"
#include "gate/judge/finding.h"

#include <math.h>

static int by_model_role_build(const void *a, const void *b)
{
    const struct td_run *first = ((const struct td_point *)a)->run;
    const struct td_run *second = ((const struct td_point *)b)->run;
    if (first->model != second->model)
        return strcmp(first->model, second->model);
    if (first->role != second->role)
        return first->role < second->role ? -1 : 1;
    return TD_COMPARE(first->build_index, second->build_index);
}

static double median_of(const struct td_point *points, size_t count, enum td_role role)
{
    g_autofree double *values = g_new(double, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (points[i].run->role == role)
            values[found++] = points[i].value;
    return td_median_of((struct td_group){values, found});
}

/* Fills `values`, and returns their groups: the two sides, then the latest builds of history. */
static GArray *group_values(const struct td_finding *finding, const struct td_point *points,
                            size_t count, double *values, guint history_builds)
{
    GArray *groups = g_array_new(false, true, sizeof(struct td_group));
    g_array_set_size(groups, TD_COMPARED_GROUPS);
    const char *build = NULL;
    for (const struct td_point *point = points; point < points + count; point++) {
        enum td_role role = point->run->role;
        if (role == TD_ROLE_UNUSED || (finding->is_logarithmic && point->value <= 0))
            continue;
        if (role == TD_ROLE_HISTORY && point->run->build != build) {
            build = point->run->build;
            g_array_set_size(groups, groups->len + 1);
        }
        guint place = role == TD_ROLE_HISTORY ? groups->len - 1 : role;
        struct td_group *group = &g_array_index(groups, struct td_group, place);
        if (group->count == 0)
            group->values = values;
        group->count++;
        *values++ = finding->is_logarithmic ? log(point->value) : point->value;
    }
    guint builds = groups->len - TD_COMPARED_GROUPS;
    if (builds > history_builds)
        g_array_remove_range(groups, TD_COMPARED_GROUPS, builds - history_builds);
    return groups;
}

/* Whole numbers are taken for counts, which move in steps of 1. */
static double resolution_of(const struct td_finding *finding, const struct td_point *points,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (points[i].value != floor(points[i].value))
            return 0;
    return finding->is_logarithmic ? log1p(1 / median_of(points, count, TD_ROLE_BASELINE)) : 1;
}

static void measure_model(struct td_finding *finding, const struct td_policy *policy,
                          struct td_point *points, size_t count)
{
    double resolution = resolution_of(finding, points, count); /* while the values are whole */
    struct td_device_effect devices =
        td_level_devices(points, count, finding->is_logarithmic, (size_t)policy->history_builds);
    double median = median_of(points, count, TD_ROLE_CANDIDATE);
    if (isnan(finding->worst.median) ||
        td_finding_sign(finding) * (median - finding->worst.median) > 0) {
        finding->worst.model = points->run->model;
        finding->worst.median = median;
    }

    g_autofree double *values = g_new(double, count);
    g_autoptr(GArray) grouped =
        group_values(finding, points, count, values, (guint)policy->history_builds);
    const struct td_group *groups = (struct td_group *)grouped->data;
    if (!groups[TD_ROLE_BASELINE].count || !groups[TD_ROLE_CANDIDATE].count)
        return;
    struct td_estimate estimate =
        td_estimate(&(struct td_sample){groups, grouped->len, resolution});
    td_allow_for_devices(&estimate, &devices);
    struct td_comparison model = {.model = points->run->model,
                                  .runs = {estimate.baseline_runs, estimate.candidate_runs},
                                  .two_peaked = estimate.two_peaked,
                                  .devices = devices,
                                  .difference = td_combine(&estimate, 1, 0)};
    g_array_append_val(finding->estimates, estimate);
    g_array_append_val(finding->models, model);
    finding->all.two_peaked |= model.two_peaked;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        finding->all.runs[side] += model.runs[side];
}

void td_finding_measure(struct td_finding *finding, const struct td_policy *policy)
{
    g_autoptr(GArray) sorted = g_array_copy(finding->series->points);
    g_array_sort(sorted, by_model_role_build);
    struct td_point *points = (struct td_point *)sorted->data;

    finding->models = g_array_new(false, false, sizeof(struct td_comparison));
    finding->estimates = g_array_new(false, false, sizeof(struct td_estimate));
    finding->baseline_median = median_of(points, sorted->len, TD_ROLE_BASELINE);
    finding->worst.median = NAN;
    finding->is_logarithmic = true;
    for (guint i = 0; i < sorted->len; i++) {
        if (td_run_is_compared(points[i].run)) {
            finding->runs[points[i].run->role]++;
            finding->is_logarithmic &= points[i].value > 0;
        }
    }
    for (guint start = 0, end = 1; start < sorted->len; end++) {
        if (end == sorted->len || points[end].run->model != points[start].run->model) {
            measure_model(finding, policy, points + start, end - start);
            start = end;
        }
    }
    finding->all.difference =
        td_combine((struct td_estimate *)finding->estimates->data, finding->estimates->len, 0);
}

double td_finding_value(const struct td_finding *finding, double level)
{
    return finding->is_logarithmic ? exp(level) : level;
}

double td_relative_worsening(const struct td_finding *finding,
                             const struct td_comparison *comparison)
{
    double worsening = td_worsening(finding, comparison);
    if (finding->is_logarithmic || worsening == 0)
        return worsening; /* a difference of logarithms is relative already */
    return worsening / fabs(comparison->difference.baseline);
}

void td_finding_decide(struct td_finding *finding, enum td_verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(finding->reason);
    finding->reason = g_strdup_vprintf(format, arguments);
    finding->verdict = verdict;
    va_end(arguments);
}

void td_finding_drop_models(struct td_finding *finding)
{
    finding->deciding_model = NULL;
    g_clear_pointer(&finding->models, g_array_unref);
    g_clear_pointer(&finding->estimates, g_array_unref);
}

void td_finding_clear(void *finding)
{
    struct td_finding *cleared = finding;
    g_free(cleared->reason);
    td_finding_drop_models(cleared);
}
