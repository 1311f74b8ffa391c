#include "gate/search/growth.h"

#include "gate/stats/student.h"

#include <math.h>

#define ROUNDING 1e-9 /* of a mean: a smaller change is none, however little noise there is */

/* One group of peers. Both arrays are by role. */
struct group {
    double count[2], sum[2];
};

static struct group *sum_groups(const GArray *runs, const double *values)
{
    guint count = 0;
    for (guint i = 0; i < runs->len; i++)
        count = MAX(count, td_run_at(runs, i)->peers + 1);
    struct group *groups = g_new0(struct group, count + 1);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_weighted_run *run = td_run_at(runs, i);
        groups[run->peers].count[run->role]++;
        groups[run->peers].sum[run->role] += values ? values[i] : 0;
    }
    return groups;
}

static double size_of(const struct group *group)
{
    return group->count[0] + group->count[1];
}

void td_weigh_runs(GArray *runs)
{
    g_autofree struct group *groups = sum_groups(runs, NULL);
    guint kept = 0;
    for (guint i = 0; i < runs->len; i++) {
        struct td_weighted_run run = *td_run_at(runs, i);
        run.weight = 1 - groups[run.peers].count[run.role] / size_of(&groups[run.peers]);
        if (run.weight > 0)
            g_array_index(runs, struct td_weighted_run, kept++) = run;
    }
    g_array_set_size(runs, kept);
}

/* Runs differ from their side's mean in their group. Where that leaves too few to tell, as with
 * one run a side on each device, all groups are taken to have grown by `gain`. */
static double variance_of(const GArray *runs, const double *values, double gain, double *df)
{
    g_autofree struct group *groups = sum_groups(runs, values);
    double group_count = 0, squares = 0;
    for (guint i = 0; i < runs->len; i++)
        group_count += 1 / size_of(&groups[td_run_at(runs, i)->peers]);
    group_count = round(group_count);
    bool shares_gain = runs->len < 4 * group_count;
    for (guint i = 0; i < runs->len; i++) {
        const struct td_weighted_run *run = td_run_at(runs, i);
        const struct group *group = &groups[run->peers];
        double expected = group->sum[run->role] / group->count[run->role];
        if (shares_gain)
            expected = (group->sum[0] + group->sum[1]) / size_of(group) +
                       (run->role == TD_STORED_CANDIDATE ? gain : -gain) * run->weight;
        squares += pow(values[i] - expected, 2);
    }
    *df = runs->len - (shares_gain ? group_count + 1 : 2 * group_count);
    return squares / *df;
}

struct td_growth td_growth_of(const GArray *runs, const double *values)
{
    double sums[2] = {0}, side_weight = 0;
    for (guint i = 0; i < runs->len; i++) {
        const struct td_weighted_run *run = td_run_at(runs, i);
        sums[run->role] += run->weight * values[i];
        side_weight += run->weight / 2;
    }
    struct td_growth growth = {
        {sums[TD_STORED_BASELINE] / side_weight, sums[TD_STORED_CANDIDATE] / side_weight}, 1};
    double gain = td_gain(growth.amount), df;
    double error = sqrt(variance_of(runs, values, gain, &df) / side_weight);
    if (df > 0 && gain > ROUNDING * fabs(growth.amount.baseline))
        growth.chance = error > 0 ? td_student_tail(gain / error, df) : 0;
    return growth;
}
