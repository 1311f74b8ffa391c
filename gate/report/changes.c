#include "gate/report/changes.h"

#include "base/heap.h"

const char *td_say_change_size(GPtrArray *pool, const struct td_change_point *change)
{
    return isnan(change->change_percent) ? "from zero"
                                         : td_say(pool, "%+.1f%%", change->change_percent);
}

const char *td_say_levels(GPtrArray *pool, const struct td_change_point *change)
{
    return td_say(pool, "%s to %s%s", td_say_amount(pool, change->before, change->unit),
                  td_say_amount(pool, change->after, change->unit),
                  change->accepted ? " (accepted)" : "");
}

const char *td_say_change_point(GPtrArray *pool, const struct td_change_point *change)
{
    return td_say(pool, "%s %s at build %s, %s %s: %s", td_change_kind_name(change->kind),
                  td_say_change_size(pool, change), td_say_escaped(pool, change->build),
                  change->kind == TD_CHANGE_STEP ? "after" : "since",
                  td_say_escaped(pool, change->previous_build), td_say_levels(pool, change));
}

static bool needs_attention(const struct td_change_point *change)
{
    return change->verdict == TD_CHANGE_REGRESSION && !change->accepted;
}

static double magnitude_of(const struct td_change_point *change)
{
    return isnan(change->change_percent) ? INFINITY : fabs(change->change_percent);
}

static int by_group_and_worst_first(const void *a, const void *b)
{
    const struct td_change_point *first = a, *second = b;
    if (first->group != second->group)
        return first->group < second->group ? -1 : 1;
    if (needs_attention(first) != needs_attention(second))
        return needs_attention(first) ? -1 : 1;
    return TD_COMPARE(magnitude_of(second), magnitude_of(first));
}

void td_sort_changes(GArray *changes)
{
    g_array_sort(changes, by_group_and_worst_first);
}
