/* What a pass is worth. Shares and amounts rank the metrics differently, so no sentence mixes them:
 * the largest share is often that of a tiny metric, which its absolute floor holds. */
#include "base/heap.h"
#include "gate/report/lead.h"
#include "gate/report/passages.h"

#include <math.h>

enum {
    NAMED_UNITS = 4,
};

/* Any change from a baseline of zero is an infinite share. */
static double share_of(const struct td_metric_result *metric)
{
    double percent = metric->figures.detectable.percent;
    return isnan(percent) ? INFINITY : fabs(percent);
}

static double amount_of(const struct td_metric_result *metric)
{
    return fabs(metric->figures.detectable.amount);
}

static int by_share(const void *a, const void *b)
{
    double first = share_of(*(struct td_metric_result *const *)a);
    double second = share_of(*(struct td_metric_result *const *)b);
    return TD_COMPARE(first, second);
}

/* Signed as a worsening of the metric is, unless that differs among them. */
static const char *say_share(GPtrArray *pool, const GPtrArray *tested, guint index)
{
    const struct td_metric_result *metric = td_metric_at(tested, index);
    const char *share = td_say_change(pool, metric->figures.detectable, metric->unit);
    for (guint i = 0; i < tested->len; i++)
        if (td_metric_at(tested, i)->direction != metric->direction)
            return share + strspn(share, "+-");
    return share;
}

/* `tested` is sorted by share, and the last `large` are over 100%. */
static const char *say_shares(GPtrArray *pool, const GPtrArray *tested, guint large)
{
    guint median = tested->len / 2, last = tested->len - 1;
    const char *typical = median < MIN(last, tested->len - large)
                              ? td_say(pool, "typically %s, ", say_share(pool, tested, median))
                              : "";
    if (large > 0)
        return td_say(pool, "%s%sover 100%% for %u of %s", typical, *typical ? "but " : "", large,
                      td_say_count(pool, tested->len, "metric"));
    return td_say(pool, "%sup to %s for %s", typical, say_share(pool, tested, last),
                  td_say_metric(pool, td_metric_at(tested, last)));
}

static void add_amounts(GPtrArray *pool, const GPtrArray *tested, GPtrArray *lines)
{
    g_autoptr(GPtrArray) largest = g_ptr_array_new(); /* of each unit */
    for (guint i = 0; i < tested->len; i++) {
        const struct td_metric_result *metric = td_metric_at(tested, i);
        guint place = 0;
        while (place < largest->len &&
               !g_str_equal(td_metric_at(largest, place)->unit, metric->unit))
            place++;
        if (place == largest->len) /* time comes first */
            g_ptr_array_insert(largest, g_str_equal(metric->unit, "ns") ? 0 : -1, tested->pdata[i]);
        else if (amount_of(metric) > amount_of(td_metric_at(largest, place)))
            largest->pdata[place] = tested->pdata[i];
    }
    for (guint i = 0; i < MIN(largest->len, NAMED_UNITS); i++) {
        const struct td_metric_result *metric = td_metric_at(largest, i);
        td_add_item(lines,
                    td_say(pool, "%s up to %s for %s",
                           i == 0 ? "Could have been missed:" : TD_DETAIL "or",
                           td_say_rise(pool, metric->figures.detectable.amount, metric->unit),
                           td_say_metric(pool, metric)));
    }
    if (largest->len > NAMED_UNITS)
        td_add_item(lines, td_say(pool, TD_DETAIL "and more in %s",
                                  td_say_count(pool, largest->len - NAMED_UNITS, "other unit")));
}

void td_say_sensitivity(GPtrArray *pool, const GPtrArray *passed, bool is_green, GPtrArray *lines)
{
    g_autoptr(GPtrArray) tested = g_ptr_array_new();
    guint large = 0;
    for (guint i = 0; i < passed->len; i++) {
        const struct td_metric_result *metric = td_metric_at(passed, i);
        if (!metric->figures.is_tested)
            continue;
        td_add_item(tested, metric);
        large += share_of(metric) > 100;
    }
    if (tested->len == 0)
        return;
    g_ptr_array_sort(tested, by_share);
    td_add_item(lines, td_say(pool, "Smallest detectable change in what passed: %s",
                              say_shares(pool, tested, large)));
    if (is_green)
        add_amounts(pool, tested, lines);
}
