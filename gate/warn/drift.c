/* Warns where drift between builds is unknown, and where it excuses a worsening. */
#include "gate/warn/checks.h"

#include "gate/stats/builds.h"

#define CLEAR_IN_RUNS 1e-4 /* a p that few gates would call noise */

static const struct td_estimate *estimate_of(const struct td_finding *finding, guint index)
{
    return &g_array_index(finding->estimates, struct td_estimate, index);
}

static bool lacks_history(const struct td_finding *finding)
{
    for (guint i = 0; i < finding->estimates->len; i++)
        if (estimate_of(finding, i)->history_builds < TD_LEAST_HISTORY_BUILDS)
            return true;
    return false;
}

/* A history that is mostly real changes looks like drift, and must not pass one more in silence. */
static bool is_excused(const struct td_finding *finding)
{
    for (guint i = 0; finding->verdict == TD_PASS && i < finding->estimates->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        struct td_estimate runs_alone = *estimate_of(finding, i);
        if (runs_alone.build.df == 0)
            continue;
        runs_alone.build = (struct td_variance){0};
        struct td_difference difference = td_combine(&runs_alone, 1, 0);
        double excess = td_worsening(finding, model) - td_tolerated_worsening(finding, model);
        if (td_chance_above(&difference, excess) < CLEAR_IN_RUNS)
            return true;
    }
    return false;
}

void td_warn_of_drift(struct td_gate_result *result, const struct td_judgement *judgement)
{
    size_t tested = 0, without_history = 0;
    for (guint i = 0; i < judgement->findings->len; i++) {
        const struct td_finding *finding = td_judgement_finding(judgement, i);
        if (!td_finding_is_gated(finding) || !finding->all.is_tested)
            continue;
        const struct td_series *series = finding->series;
        tested++;
        without_history += lacks_history(finding);
        if (is_excused(finding))
            td_result_warn(result,
                           "%s%s%s is worse beyond the noise of its runs, and passes only because "
                           "earlier builds also differ widely",
                           series->name, *series->scenario ? " in " : "", series->scenario);
    }
    if (without_history > 0 && judgement->policy->history_builds > 0)
        td_result_warn(result,
                       "too little history (under %d earlier builds) for %zu of %zu tested "
                       "metrics: drift between builds is unknown, and can look like a change",
                       TD_LEAST_HISTORY_BUILDS, without_history, tested);
}
