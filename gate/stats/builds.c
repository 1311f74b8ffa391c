/* Drift is measured by the steps between neighbouring builds, so that a real change spoils one
 * value and not all that follow it. docs/gate-method.md says how the constants were chosen. */
#include "gate/stats/builds.h"

#include "base/heap.h"

#include <glib.h>
#include <math.h>

/* A step is a real change if it is this many times the size of both. */
#define TIMES_SMALLER_STEPS 5.5
#define TIMES_RUN_NOISE 7.0

#define CLEAR_EXCESS 2.75 /* of the variance of builds over what their runs explain */
#define DF_PER_STEP 0.4   /* neighbouring steps share a build, which alone leaves about 2/3 */
#define RUN_NOISE_DF 20.0 /* what a variance is worth if the runs explain all of it */

static int smallest_first(const void *a, const void *b)
{
    double first = fabs(*(const double *)a), second = fabs(*(const double *)b);
    return TD_COMPARE(first, second);
}

/* Sorts the steps, and counts those below the first wide gap in their sizes: drift gives steps of
 * every size, but real changes stand apart. Up to half may be real. */
static size_t count_ordinary(double *steps, size_t count, double explained)
{
    qsort(steps, count, sizeof *steps, smallest_first);
    double run_noise = sqrt(2 * explained); /* a step holds that of two builds */
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double size = fabs(steps[i]);
        if (i >= count / 2 && size > TIMES_RUN_NOISE * run_noise &&
            size > TIMES_SMALLER_STEPS * sqrt(squares / (double)i))
            return i;
        squares += steps[i] * steps[i];
    }
    return count;
}

struct td_variance td_drift_of_builds(struct td_group levels, double explained)
{
    if (levels.count <= TD_LEAST_HISTORY_BUILDS)
        return (struct td_variance){0};
    size_t count = levels.count - 1;
    g_autofree double *steps = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        steps[i] = levels.values[i + 1] - levels.values[i];
    struct td_group ordinary = {steps, count_ordinary(steps, count, explained)};

    /* About their mean, which takes out a trend. For n steps between independent levels, the
     * squares are expected to be 2 (n - 1/n) times a level's variance. */
    double n = (double)ordinary.count;
    double variance = td_squares_of(ordinary) / (2 * (n - 1 / n));
    if (variance <= CLEAR_EXCESS * explained)
        return (struct td_variance){0};
    /* A slight excess may be chance, and with the steps' few degrees of freedom alone it would hide
     * any regression. */
    double df = DF_PER_STEP * n + RUN_NOISE_DF * explained / variance;
    return (struct td_variance){variance - explained, df};
}
