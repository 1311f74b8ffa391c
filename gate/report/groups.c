#include "gate/report/groups.h"

static GPtrArray *group_of(const struct td_groups *groups, const struct td_metric_result *metric)
{
    if (metric->verdict == TD_ACCEPTED)
        return groups->accepted;
    if (metric->is_gated)
        return td_metric_fails(metric) ? groups->failed : groups->passed;
    bool has_moved = metric->verdict == TD_REGRESSION || metric->verdict == TD_IMPROVEMENT ||
                     metric->verdict == TD_CHANGED;
    return has_moved ? groups->moved : groups->quiet;
}

struct td_groups td_groups_of(const GPtrArray *metrics)
{
    struct td_groups groups = {g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(),
                               g_ptr_array_new(), g_ptr_array_new()};
    for (guint i = 0; i < metrics->len; i++)
        g_ptr_array_add(group_of(&groups, metrics->pdata[i]), metrics->pdata[i]);
    return groups;
}

void td_groups_clear(struct td_groups *groups)
{
    g_ptr_array_unref(groups->failed);
    g_ptr_array_unref(groups->accepted);
    g_ptr_array_unref(groups->passed);
    g_ptr_array_unref(groups->moved);
    g_ptr_array_unref(groups->quiet);
}

const char *td_say_tally(GPtrArray *pool, const GPtrArray *metrics, guint from)
{
    const char *tally = "";
    guint counted = 0; /* a bit for each verdict */
    for (guint first = from; first < metrics->len; first++) {
        enum td_verdict verdict = td_metric_at(metrics, first)->verdict;
        if (counted & 1U << verdict)
            continue;
        counted |= 1U << verdict;
        guint count = 0;
        for (guint i = first; i < metrics->len; i++)
            count += td_metric_at(metrics, i)->verdict == verdict;
        bool is_noun = verdict == TD_REGRESSION || verdict == TD_IMPROVEMENT;
        tally = td_say(pool, "%s%s%u %s%s", tally, *tally ? ", " : "", count,
                       td_verdict_name(verdict), is_noun && count > 1 ? "s" : "");
    }
    return tally;
}
