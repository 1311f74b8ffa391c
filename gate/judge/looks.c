#include "gate/judge/looks.h"

/* Shares of the policy's false-alarm rate. docs/gate-method.md says how they were chosen. */
#define LAST_LOOK_SHARE 0.3
#define EARLY_LOOKS_SHARE 0.4

#define DOUBT_RATE 0.35 /* how often a gate on unchanged code may ask for more runs */

static guint count_models(const GPtrArray *runs)
{
    g_autoptr(GHashTable) models = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        if (td_run_is_compared(run))
            g_hash_table_add(models, (void *)run->model);
    }
    return g_hash_table_size(models);
}

static struct td_levels share(const GArray *alarms, double rate)
{
    return td_share_alarms((struct td_alarm *)alarms->data, alarms->len, rate);
}

struct td_looks td_plan_looks(const GArray *alarms, const struct td_measurements *measurements,
                              const struct td_policy *policy)
{
    double rate = policy->false_alarm_rate;
    if (!policy->max_runs)
        return (struct td_looks){.last = share(alarms, rate)};
    /* At worst there is a look after every run of either side on any model. */
    double looks =
        TD_COMPARED_GROUPS * (double)policy->max_runs * MAX(count_models(measurements->runs), 1);
    return (struct td_looks){.last = share(alarms, rate * LAST_LOOK_SHARE),
                             .early = share(alarms, rate * EARLY_LOOKS_SHARE / looks),
                             .doubt = share(alarms, MAX(DOUBT_RATE, rate))};
}

size_t td_runs_left(const struct td_measurements *measurements, const struct td_policy *policy,
                    const char *scenario, const char *model)
{
    size_t left = policy->max_runs;
    const char *build = left ? td_measurements_candidate(measurements) : NULL;
    /* By build, not by role: the farm has also spent the runs that were left out. */
    for (guint i = 0; left > 0 && i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        left -= run->build == build && run->scenario == scenario && run->model == model;
    }
    return left;
}
