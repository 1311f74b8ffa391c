#include "gate/judge/calibrate.h"

enum {
    SPLITS = 1000,
};

struct splitter {
    struct td_measurements *measurements;
    const struct td_policy *policy;
    size_t most_runs;
    GRand *random;
    GPtrArray *sorted; /* the runs, by build, scenario and model */
    GPtrArray *alarms; /* a series for each time that it was not green */
};

static int by_build_scenario_model(const void *a, const void *b)
{
    const struct td_run *first = *(struct td_run *const *)a, *second = *(struct td_run *const *)b;
    if (first->build != second->build)
        return first->build_index < second->build_index ? -1 : 1;
    int order = strcmp(first->scenario, second->scenario);
    return order ? order : strcmp(first->model, second->model);
}

/* Deals one build's runs of one scenario on one model to the two sides, if there are enough. */
static bool deal(const struct splitter *splitter, struct td_run **runs, size_t count)
{
    size_t side = splitter->most_runs ? MIN(count / 2, splitter->most_runs) : count / 2;
    if (side < (size_t)splitter->policy->min_runs)
        side = 0;
    for (size_t i = 0; i < count; i++) { /* a Fisher-Yates shuffle */
        size_t pick = (size_t)g_rand_int_range(splitter->random, (int)i, (int)count);
        struct td_run *run = runs[pick];
        runs[pick] = runs[i];
        runs[i] = run;
        run->role = i % 2 ? TD_ROLE_CANDIDATE : TD_ROLE_BASELINE;
        if (i >= 2 * side)
            run->role = TD_ROLE_UNUSED;
    }
    return side > 0;
}

/* Makes two sides of one build, and history of all others. False if it has too few runs. */
static bool split(const struct splitter *splitter, const char *build)
{
    struct td_run **runs = (struct td_run **)splitter->sorted->pdata;
    bool dealt = false;
    for (guint start = 0, end = 1; start < splitter->sorted->len; end++) {
        runs[end - 1]->role = TD_ROLE_HISTORY;
        if (end < splitter->sorted->len && by_build_scenario_model(&runs[start], &runs[end]) == 0)
            continue;
        if (runs[start]->build == build)
            dealt |= deal(splitter, runs + start, end - start);
        start = end;
    }
    return dealt;
}

static GPtrArray *builds_to_split(const struct splitter *splitter)
{
    g_autoptr(GHashTable) baseline = g_hash_table_new(NULL, NULL);
    struct td_run **runs = (struct td_run **)splitter->sorted->pdata;
    for (guint i = 0; i < splitter->sorted->len; i++)
        if (runs[i]->role == TD_ROLE_BASELINE)
            g_hash_table_add(baseline, (void *)runs[i]->build);

    GPtrArray *builds = g_ptr_array_new();
    for (guint i = 0; i < splitter->sorted->len; i++) {
        const char *build = runs[i]->build;
        bool is_wanted = !g_hash_table_size(baseline) || g_hash_table_contains(baseline, build);
        bool is_first_run = i == 0 || build != runs[i - 1]->build;
        if (is_wanted && is_first_run && split(splitter, build))
            g_ptr_array_add(builds, (void *)build);
    }
    return builds;
}

static enum td_verdict judge_split(struct splitter *splitter)
{
    g_autoptr(td_judgement) judgement = td_judge(splitter->measurements, splitter->policy);
    for (guint i = 0; i < judgement->findings->len; i++) {
        const struct td_finding *finding = td_judgement_finding(judgement, i);
        if (td_finding_fails(finding))
            g_ptr_array_add(splitter->alarms, (void *)finding->series);
    }
    return judgement->verdict;
}

struct culprit {
    const struct td_series *series;
    int alarms;
};

static int most_alarms_first(const void *a, const void *b)
{
    return ((const struct culprit *)b)->alarms - ((const struct culprit *)a)->alarms;
}

static void add_noisy_metrics(struct td_calibration *calibration, const GPtrArray *alarms)
{
    g_autoptr(GArray) culprits = g_array_new(false, false, sizeof(struct culprit));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* in `culprits`, from 1 */
    for (guint i = 0; i < alarms->len; i++) {
        if (!g_hash_table_contains(places, alarms->pdata[i])) {
            g_array_append_vals(culprits, (&(struct culprit){alarms->pdata[i], 0}), 1);
            g_hash_table_insert(places, alarms->pdata[i], GUINT_TO_POINTER(culprits->len));
        }
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, alarms->pdata[i]));
        g_array_index(culprits, struct culprit, place - 1).alarms++;
    }
    g_array_sort(culprits, most_alarms_first);
    calibration->metric_count = MIN(culprits->len, TD_MOST_NOISY_METRICS);
    for (size_t i = 0; i < calibration->metric_count; i++) {
        const struct culprit *culprit = &g_array_index(culprits, struct culprit, i);
        calibration->metrics[i] =
            (struct td_noisy_metric){.name = g_strdup(culprit->series->name),
                                     .scenario = g_strdup(culprit->series->scenario),
                                     .not_green_percent = 100.0 * culprit->alarms / SPLITS};
    }
}

struct td_calibration *td_calibrate(struct td_measurements *measurements,
                                    const struct td_policy *policy, size_t runs,
                                    struct td_error *err)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) alarms = g_ptr_array_new();
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (guint i = 0; i < measurements->runs->len; i++)
        if (((struct td_run *)measurements->runs->pdata[i])->role != TD_ROLE_UNUSED)
            g_ptr_array_add(sorted, measurements->runs->pdata[i]);
    g_ptr_array_sort(sorted, by_build_scenario_model);
    struct splitter splitter = {measurements, policy, runs, random, sorted, alarms};

    g_autoptr(GPtrArray) builds = builds_to_split(&splitter);
    if (!builds->len) {
        td_fail(err, TD_E_NOT_FOUND,
                "calibration needs a build with %d runs of one scenario on one model",
                2 * policy->min_runs);
        return NULL;
    }
    int false_alarms = 0, not_green = 0;
    for (guint i = 0; i < SPLITS; i++) {
        split(&splitter, builds->pdata[i % builds->len]);
        enum td_verdict verdict = judge_split(&splitter);
        false_alarms += verdict == TD_REGRESSION;
        not_green += !td_verdict_is_green(verdict);
    }

    struct td_calibration *calibration = g_new(struct td_calibration, 1);
    *calibration = (struct td_calibration){.splits = SPLITS,
                                           .builds = builds->len,
                                           .false_alarm_percent = 100.0 * false_alarms / SPLITS,
                                           .not_green_percent = 100.0 * not_green / SPLITS};
    add_noisy_metrics(calibration, alarms);
    return calibration;
}

void td_calibration_free(struct td_calibration *calibration)
{
    for (size_t i = 0; i < calibration->metric_count; i++) {
        g_free(calibration->metrics[i].name);
        g_free(calibration->metrics[i].scenario);
    }
    g_free(calibration);
}
