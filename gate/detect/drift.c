#include "gate/detect/drift.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.002

enum {
    FEWEST_POINTS = 3, /* after the pinned one */
    LEVEL_POINTS = 5,
    TESTED_POINTS = 15,
};

static struct td_group latest(struct td_group series, size_t most)
{
    size_t count = MIN(series.count, most);
    return (struct td_group){series.values + series.count - count, count};
}

/* The pinned value, then the later points as they would be without the steps. */
static double *without_steps(struct td_group series, struct td_pinned pinned, const GArray *steps)
{
    double *values = g_new(double, 1 + series.count - pinned.next);
    double stepped = 0;
    values[0] = pinned.value;
    for (size_t at = 0, passed = 0; at < series.count; at++) {
        if (passed < steps->len && g_array_index(steps, struct td_step, passed).at == at) {
            const struct td_step *step = &g_array_index(steps, struct td_step, passed++);
            if (at >= pinned.next)
                stepped += step->after - step->before;
        }
        if (at >= pinned.next)
            values[1 + at - pinned.next] = series.values[at] - stepped;
    }
    return values;
}

bool td_find_drift(struct td_group series, struct td_pinned pinned, const GArray *steps,
                   struct td_drift *out)
{
    if (series.count < pinned.next + FEWEST_POINTS)
        return false;
    g_autofree double *values = without_steps(series, pinned, steps);
    struct td_group since = {values, 1 + series.count - pinned.next};

    /* The builds just after the pinned one vouch for it: alone, it could be an outlier. */
    struct td_group early = {values, pinned.in_series ? MIN(since.count / 2, TESTED_POINTS) : 1};
    struct td_group late = latest(since, MIN(since.count - early.count, TESTED_POINTS));
    size_t last_step = steps->len ? g_array_index(steps, struct td_step, steps->len - 1).at : 0;
    size_t recent = MIN(MIN(late.count, LEVEL_POINTS), series.count - last_step);
    *out = (struct td_drift){td_median_of(latest(series, recent)),
                             td_median_of(latest(since, recent)) - pinned.value};
    double chance = fmin(td_rank_chance(early, late), td_gap_chance(early, late));
    bool point_the_same_way = (td_median_of(late) - td_median_of(early)) * out->unexplained > 0;
    return chance < FALSE_ALARM_RATE && point_the_same_way;
}
