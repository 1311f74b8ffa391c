#include "gate/judge/devices.h"

#include "gate/stats/offsets.h"

#include <math.h>

#define LIKELY_DIFFERENT 0.05   /* a chance of equal devices that is worth allowing for */
#define CLEARLY_DIFFERENT 0.002 /* one that may hold up a gate of many metrics */
#define AFFORDABLE_VARIANCE 1.5 /* of comparing within devices, over that of ignoring them */
#define CLEAR_GAP_ERRORS 2.5
#define SAME_SHARE 1e-9

enum {
    MOST_HISTORY_BUILDS = 40, /* devices age, and the fit's time grows with the cube */
    AMPLE_NOISE_DF = 6,
    MANY_DEVICES = 3,
    LEAST_SPREAD_DF = 2,
};

struct device {
    const char *name;
    double runs[TD_COMPARED_GROUPS];
};

/* The values of one model, with their builds and devices numbered. */
struct farm {
    GArray *values;     /* of struct td_device_value */
    GArray *devices;    /* of struct device */
    GHashTable *places; /* in `devices` by name, from 1 */
    size_t builds;
    double runs[TD_COMPARED_GROUPS];
    bool has_labels[TD_COMPARED_GROUPS];
};

static struct device *device_at(const struct farm *farm, size_t index)
{
    return &g_array_index(farm->devices, struct device, index);
}

static void add_value(struct farm *farm, const struct td_run *run, size_t build, double value)
{
    if (!g_hash_table_contains(farm->places, run->device)) {
        g_array_append_vals(farm->devices, &(struct device){.name = run->device}, 1);
        g_hash_table_insert(farm->places, (void *)run->device,
                            GUINT_TO_POINTER(farm->devices->len));
    }
    size_t device = GPOINTER_TO_UINT(g_hash_table_lookup(farm->places, run->device)) - 1;
    g_array_append_vals(farm->values, (&(struct td_device_value){build, device, value}), 1);
    if (td_run_is_compared(run)) {
        device_at(farm, device)->runs[run->role]++;
        farm->runs[run->role]++;
        farm->has_labels[run->role] |= *run->device != '\0';
    }
}

/* From the end, which has the latest history. History without labels tells nothing of devices. */
static void add_values(struct farm *farm, const struct td_point *points, size_t count,
                       bool is_logarithmic, size_t history_builds)
{
    const char *build = NULL;
    for (size_t i = count; i-- > 0;) {
        const struct td_run *run = points[i].run;
        if (run->role == TD_ROLE_UNUSED || (is_logarithmic && points[i].value <= 0))
            continue;
        bool is_history = run->role == TD_ROLE_HISTORY;
        bool is_too_old =
            run->build != build && farm->builds == TD_COMPARED_GROUPS + history_builds;
        if (is_history && (!*run->device || is_too_old))
            continue;
        if (is_history && run->build != build) {
            build = run->build;
            farm->builds++;
        }
        add_value(farm, run, is_history ? farm->builds - 1 : run->role,
                  is_logarithmic ? log(points[i].value) : points[i].value);
    }
}

/* A figure that is the same in every run, such as a file's size, does not depend on the device. */
static bool do_devices_matter(const struct farm *farm)
{
    const struct td_device_value *values = (struct td_device_value *)farm->values->data;
    if (farm->devices->len < 2 || !farm->has_labels[TD_ROLE_CANDIDATE] ||
        (farm->runs[TD_ROLE_BASELINE] > 0 && !farm->has_labels[TD_ROLE_BASELINE]))
        return false;
    for (guint i = 1; i < farm->values->len; i++)
        if (values[i].value != values[0].value)
            return true;
    return false;
}

static double share_of(const struct farm *farm, size_t device, enum td_role side)
{
    return device_at(farm, device)->runs[side] / fmax(farm->runs[side], 1);
}

static void compare_mixes(const struct farm *farm, const struct td_offsets *offsets,
                          struct td_device_effect *effect)
{
    double most_weight = 0;
    bool is_same_mix = true;
    for (size_t i = 0; i < farm->devices->len; i++) {
        const struct device *device = device_at(farm, i);
        double more = share_of(farm, i, TD_ROLE_CANDIDATE) - share_of(farm, i, TD_ROLE_BASELINE);
        effect->gap += more * offsets->of_device[i];
        is_same_mix &= fabs(more) < SAME_SHARE;
        double baseline = device->runs[TD_ROLE_BASELINE];
        double candidate = device->runs[TD_ROLE_CANDIDATE];
        double weight = baseline * candidate / fmax(baseline + candidate, 1);
        if (weight > most_weight) {
            most_weight = weight;
            effect->best_shared = device->name;
            effect->best_offset = offsets->of_device[i];
        }
    }
    if (is_same_mix)
        effect->best_shared = NULL;
}

/* False where that would waste most of the runs on devices that show no difference. */
static bool compare_within(const struct farm *farm, const struct td_offsets *offsets,
                           struct td_device_effect *effect)
{
    double plain = 1 / farm->runs[TD_ROLE_BASELINE] + 1 / farm->runs[TD_ROLE_CANDIDATE];
    struct td_device_effect within = {.noise_df = offsets->run.df,
                                      .noise_share =
                                          offsets->run.df / (offsets->run.df + offsets->device.df),
                                      .extra_runs = fmax(offsets->side_variance - plain, 0)};
    compare_mixes(farm, offsets, &within);
    bool is_cheap =
        offsets->side_variance <= AFFORDABLE_VARIANCE * plain && offsets->run.df >= AMPLE_NOISE_DF;
    /* Hausman's test: among many equal devices, the few that matter here may still differ. */
    bool is_gap_clear =
        within.extra_runs > SAME_SHARE && offsets->run.df >= AMPLE_NOISE_DF &&
        fabs(within.gap) > CLEAR_GAP_ERRORS * sqrt(within.extra_runs * offsets->run.value);
    if (!is_cheap && !is_gap_clear && offsets->chance_if_equal > LIKELY_DIFFERENT)
        return false;
    *effect = within;
    return true;
}

/* 1 if all of a side's runs are on one device. 0 if each has its own, since the devices' spread is
 * then part of the runs' noise. */
static double crowding_of(const struct farm *farm, enum td_role side)
{
    double runs = farm->runs[side], pairs = 0;
    for (size_t i = 0; i < farm->devices->len; i++)
        pairs += device_at(farm, i)->runs[side] * (device_at(farm, i)->runs[side] - 1);
    return runs > 1 ? pairs / (runs * (runs - 1)) : 1;
}

/* Where each build has a device of its own, the devices differ by no more than the builds do. */
static struct td_variance spread_over_builds(const struct farm *farm)
{
    g_autofree double *sums = g_new0(double, farm->devices->len);
    g_autofree double *runs = g_new0(double, farm->devices->len);
    for (guint i = 0; i < farm->values->len; i++) {
        const struct td_device_value *run = &g_array_index(farm->values, struct td_device_value, i);
        sums[run->device] += run->build == TD_ROLE_CANDIDATE ? 0 : run->value;
        runs[run->device] += run->build != TD_ROLE_CANDIDATE;
    }
    size_t count = 0;
    for (size_t i = 0; i < farm->devices->len; i++)
        if (runs[i] > 0)
            sums[count++] = sums[i] / runs[i];
    if (count <= LEAST_SPREAD_DF)
        return (struct td_variance){0};
    return (struct td_variance){td_variance_of((struct td_group){sums, count}), (double)count - 1};
}

static struct td_device_effect compare_across(const struct farm *farm,
                                              const struct td_offsets *offsets)
{
    struct td_variance spread = offsets->device;
    bool do_differ = offsets->chance_if_equal < CLEARLY_DIFFERENT;
    if (spread.df < LEAST_SPREAD_DF && !do_differ) {
        spread = spread_over_builds(farm);
        do_differ = spread.value > offsets->run.value;
    }
    double least = 0, most = 0;
    for (size_t i = 0; i < farm->devices->len; i++) {
        least = fmin(least, offsets->of_device[i]);
        most = fmax(most, offsets->of_device[i]);
    }
    double crowding = crowding_of(farm, TD_ROLE_BASELINE) + crowding_of(farm, TD_ROLE_CANDIDATE);
    const size_t *linked = offsets->linked_devices;
    double fewest = (double)MIN(linked[TD_ROLE_BASELINE], linked[TD_ROLE_CANDIDATE]);
    return (struct td_device_effect){
        .is_unlinked = true,
        .rests_on_few = fewest < MANY_DEVICES,
        .is_spread_known = spread.df >= LEAST_SPREAD_DF,
        .do_devices_differ = do_differ,
        .range = most - least,
        .variance = {spread.value * (do_differ ? fmax(crowding, 1 / fewest) : crowding),
                     spread.df}};
}

static void take_out_offsets(const struct farm *farm, const struct td_offsets *offsets,
                             struct td_point *points, size_t count, bool is_logarithmic)
{
    for (size_t i = 0; i < count; i++) {
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(farm->places, points[i].run->device));
        double offset = place ? offsets->of_device[place - 1] : 0;
        points[i].value = is_logarithmic ? points[i].value / exp(offset) : points[i].value - offset;
    }
}

struct td_device_effect td_level_devices(struct td_point *points, size_t count, bool is_logarithmic,
                                         size_t history_builds)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct td_device_value));
    g_autoptr(GArray) devices = g_array_new(false, false, sizeof(struct device));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    struct farm farm = {
        .values = values, .devices = devices, .places = places, .builds = TD_COMPARED_GROUPS};
    add_values(&farm, points, count, is_logarithmic, MIN(history_builds, MOST_HISTORY_BUILDS));
    struct td_device_effect effect = {0};
    if (!do_devices_matter(&farm))
        return effect;

    struct td_offsets offsets = td_fit_offsets(&(struct td_device_sample){
        (struct td_device_value *)values->data, values->len, farm.builds, devices->len});
    bool is_levelled = false;
    if (farm.runs[TD_ROLE_BASELINE] == 0) /* only a budget can use the values */
        is_levelled = offsets.chance_if_equal <= LIKELY_DIFFERENT;
    else if (offsets.links_sides)
        is_levelled = compare_within(&farm, &offsets, &effect);
    else
        effect = compare_across(&farm, &offsets);
    if (is_levelled)
        take_out_offsets(&farm, &offsets, points, count, is_logarithmic);
    g_free(offsets.of_device);
    return effect;
}

void td_allow_for_devices(struct td_estimate *estimate, const struct td_device_effect *effect)
{
    estimate->devices = effect->variance;
    if (effect->noise_df == 0)
        return;
    /* The offsets were fitted to these runs, and took some of their noise along. */
    estimate->run.value /= effect->noise_share;
    estimate->run.df = fmin(estimate->run.df, effect->noise_df);
    estimate->devices =
        (struct td_variance){effect->extra_runs * estimate->run.value, estimate->run.df};
}
