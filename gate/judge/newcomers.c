/* A slice or process that the baseline lacks has nothing to be tested against, but may be a cost.
 */
#include "gate/judge/finding.h"
#include "gate/measurements/units.h"

#include <math.h>
#include <string.h>

#define LEAST_SHARE 0.2 /* of the largest of its family in the baseline */
#define LEAST_FLOORS 10
#define LEAST_GROWTH 10 /* over its size in too few of the baseline's runs for a test */
#define SLICE_SUM "slice_sum/"

/* The length of the name before its slice or process; 0 unless it is such a share of a cost. */
static size_t family_length(const char *name)
{
    static const char *const patterns[] = {"slice_sum/*", "cpu_time/*", "period/*/*", "?ss_peak/*",
                                           "heap_*/*"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        if (!g_pattern_match_simple(patterns[i], name))
            continue;
        const char *slash = strchr(name, '/');
        if (g_str_has_prefix(name, "period/"))
            slash = strchr(slash + 1, '/');
        return (size_t)(slash - name);
    }
    return 0;
}

/* NaN if no run has it. */
static double median_on(const struct td_series *series, enum td_role side, const char *model,
                        size_t *runs)
{
    g_autofree double *values = g_new(double, series->points->len);
    *runs = 0;
    for (guint i = 0; i < series->points->len; i++) {
        const struct td_point *point = &g_array_index(series->points, struct td_point, i);
        if (point->run->role == side && point->run->model == model)
            values[(*runs)++] = point->value;
    }
    return td_median_of((struct td_group){values, *runs});
}

static size_t count_runs(const struct td_finding *finding, enum td_role side, const char *model)
{
    return td_series_count_runs(finding->measurements, finding->series, side, model);
}

/* A marker that was put around work that was there before costs only its own time. */
static bool is_own_time(const struct td_series *series, const char *name)
{
    static const char prefix[] = "slice_self/";
    return g_str_has_prefix(name, SLICE_SUM) && g_str_has_prefix(series->name, prefix) &&
           g_str_equal(series->name + strlen(prefix), name + strlen(SLICE_SUM));
}

/* `size` is the finding's median on the model. */
static bool is_large(const struct td_finding *finding, const char *model, double size,
                     double *largest)
{
    const char *name = finding->series->name;
    size_t family = family_length(name), runs;
    double vanished = 0; /* it may be one of these under a new name */
    *largest = 0;
    for (guint i = 0; i < finding->measurements->series->len; i++) {
        const struct td_series *other = finding->measurements->series->pdata[i];
        if (other->scenario != finding->series->scenario)
            continue;
        if (is_own_time(other, name))
            size = fmin(size, median_on(other, TD_ROLE_CANDIDATE, model, &runs));
        if (strncmp(other->name, name, family) != 0 || !strchr("/", other->name[family]))
            continue;
        double before = median_on(other, TD_ROLE_BASELINE, model, &runs);
        *largest = fmax(*largest, before);
        if (runs > 0 && isnan(median_on(other, TD_ROLE_CANDIDATE, model, &runs)))
            vanished += before;
    }
    double added = size - vanished;
    return *largest > 0 && added > LEAST_SHARE * *largest &&
           added > LEAST_FLOORS * finding->rule.absolute_floor;
}

static void check_model(struct td_finding *finding, const char *model, size_t min_runs)
{
    size_t runs;
    double rare = median_on(finding->series, TD_ROLE_BASELINE, model, &runs);
    double largest, size = median_on(finding->series, TD_ROLE_CANDIDATE, model, &runs);
    if (runs < min_runs || size <= LEAST_FLOORS * finding->rule.absolute_floor ||
        size <= LEAST_GROWTH * rare || runs < count_runs(finding, TD_ROLE_CANDIDATE, model) ||
        count_runs(finding, TD_ROLE_BASELINE, model) < min_runs ||
        !is_large(finding, model, size, &largest))
        return;
    g_autofree char *amount = td_amount_text(size, finding->series->unit);
    g_autofree char *before = td_amount_text(largest, finding->series->unit);
    td_finding_decide(finding, TD_REGRESSION,
                      "it is %snew, and %s%s%s where the baseline's largest of its kind is %s",
                      isnan(rare) ? "" : "all but ", amount, *model ? " on " : "", model, before);
}

static bool is_untested(const struct td_finding *finding)
{
    return finding->verdict == TD_NEW ||
           (finding->verdict == TD_SPARSE && isnan(finding->rule.budget));
}

void td_finding_check_newcomer(struct td_finding *finding, const struct td_policy *policy)
{
    const struct td_rule *rule = &finding->rule;
    if (!td_finding_is_gated(finding) || rule->required == false ||
        rule->direction != TD_LOWER_IS_BETTER || !family_length(finding->series->name))
        return;
    g_autoptr(GHashTable) models = g_hash_table_new(NULL, NULL);
    const GArray *points = finding->series->points;
    for (guint i = 0; i < points->len && is_untested(finding); i++) {
        const struct td_run *run = g_array_index(points, struct td_point, i).run;
        if (run->role == TD_ROLE_CANDIDATE && g_hash_table_add(models, (void *)run->model))
            check_model(finding, run->model, (size_t)policy->min_runs);
    }
}
