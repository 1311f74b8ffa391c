/* Withholds a verdict that could be the devices', on models where no device links the sides. */
#include "base/texts.h"
#include "gate/judge/finding.h"

#include <math.h>

#define ODD_DEVICE_FACTOR 2.0 /* a hot or worn device may take this many times as long */
#define KNOWN_RANGES 2.0      /* or be this far out, in ranges of the known devices */
#define HIDING_ERRORS 2.0
#define HIDDEN_SHARE 0.05 /* every farm's devices could hide less than this */
#define UNTESTED_LEVEL 0.01

enum {
    NAMED_DEVICES = 6,
};

static double level_of_test(const struct td_comparison *model)
{
    bool has_interval = model->is_tested && model->half_width > 0;
    return has_interval ? td_chance_above(&model->difference, model->half_width) : UNTESTED_LEVEL;
}

static double interval_of(const struct td_estimate *estimate, double level)
{
    struct td_difference difference = td_combine(estimate, 1, 0);
    return difference.df > 0 ? td_amount_above(&difference, level) : 0;
}

/* TD_INCONCLUSIVE if the devices could be to blame, TD_REGRESSION if they cannot be, and TD_PASS
 * where the test's own verdict stands. */
static enum td_verdict weigh_devices(const struct td_finding *finding, guint index)
{
    const struct td_comparison *model = td_finding_model(finding, index);
    const struct td_device_effect *devices = &model->devices;
    if (!devices->is_unlinked)
        return TD_PASS;
    struct td_estimate estimate = g_array_index(finding->estimates, struct td_estimate, index);
    double with_devices = interval_of(&estimate, level_of_test(model));
    estimate.devices = (struct td_variance){0};
    double noise = interval_of(&estimate, level_of_test(model));

    double baseline = fabs(model->difference.baseline), worsening = td_worsening(finding, model);
    double least = td_tolerated_worsening(finding, model);
    double odd =
        finding->is_logarithmic ? log(ODD_DEVICE_FACTOR) : (ODD_DEVICE_FACTOR - 1) * baseline;
    odd = fmax(odd, KNOWN_RANGES * devices->range);
    /* Far beyond any device, however little the few known ones tell of their spread. */
    if (fabs(worsening) > odd + fmax(noise, least))
        return model->is_tested && worsening > 0 ? TD_REGRESSION : TD_PASS;
    if (fabs(worsening) > fmax(noise, least) &&
        (devices->rests_on_few || fabs(worsening) <= with_devices))
        return TD_INCONCLUSIVE;
    if (worsening > fmax(with_devices, least))
        return TD_PASS;

    /* What is left would pass, unless a faster device hides a regression. */
    if (!devices->is_spread_known)
        return worsening + odd > least ? TD_INCONCLUSIVE : TD_PASS;
    double hidden = HIDING_ERRORS * sqrt(devices->variance.value);
    double tolerated = finding->is_logarithmic ? HIDDEN_SHARE : HIDDEN_SHARE * baseline;
    bool may_hide = devices->do_devices_differ && hidden > tolerated && worsening + hidden > least;
    return may_hide ? TD_INCONCLUSIVE : TD_PASS;
}

/* "a", "b" and 3 more */
static char *name_devices(const struct td_finding *finding, const char *model, enum td_role side)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    const GArray *points = finding->series->points;
    for (guint i = 0; i < points->len; i++) {
        const struct td_run *run = g_array_index(points, struct td_point, i).run;
        if (run->role == side && run->model == model && g_hash_table_add(seen, (void *)run->device))
            g_ptr_array_add(devices, (void *)run->device);
    }
    td_sort_texts(devices);
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < MIN(devices->len, NAMED_DEVICES); i++)
        g_string_append_printf(names, "%s\"%s\"", i ? ", " : "", (char *)devices->pdata[i]);
    if (devices->len > NAMED_DEVICES)
        g_string_append_printf(names, " and %u more", devices->len - NAMED_DEVICES);
    return g_string_free(names, false);
}

static void blame_devices(struct td_finding *finding, const char *model)
{
    g_autofree char *baseline = name_devices(finding, model, TD_ROLE_BASELINE);
    g_autofree char *candidate = name_devices(finding, model, TD_ROLE_CANDIDATE);
    finding->more_runs = 0;
    td_finding_decide(finding, TD_INCONCLUSIVE,
                      "the devices could make or hide a change: the candidate ran on %s and the "
                      "baseline on %s; run both on one device",
                      candidate, baseline);
}

void td_finding_doubt_devices(struct td_finding *finding)
{
    if (finding->rule.direction == TD_NO_DIRECTION)
        return;
    const struct td_comparison *doubted = NULL, *regressed = NULL;
    for (guint i = 0; i < finding->models->len; i++) {
        struct td_comparison *model = td_finding_model(finding, i);
        enum td_verdict verdict = weigh_devices(finding, i);
        if (verdict != TD_PASS)
            model->verdict = verdict;
        model->could_be_devices = verdict == TD_INCONCLUSIVE;
        if (model->could_be_devices)
            doubted = model;
        else if (model->is_tested && model->verdict == TD_REGRESSION)
            regressed = model;
    }
    if (doubted) /* the figures of all models hold its difference too */
        finding->all.verdict = TD_INCONCLUSIVE;
    if (regressed && (doubted || finding->verdict != TD_REGRESSION))
        td_finding_blame_model(finding);
    else if (doubted)
        blame_devices(finding, doubted->model);
}
