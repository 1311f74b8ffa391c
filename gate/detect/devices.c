#include "gate/detect/devices.h"

#include "base/heap.h"
#include "gate/detect/samples.h"
#include "gate/stats/student.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01 /* of a model */
#define OUTLIER_PERCENT 3
#define OUTLIER_SPREADS 3

enum {
    LATEST_BUILDS = 20, /* so that a good past does not hide a device that has turned bad */
    FEWEST_DEVICES = 3, /* of two, either could be the odd one */
    FEWEST_RUNS = 3,
};

struct td_devices {
    GTree *models; /* by name: a tree of struct device, by name */
};

struct device {
    GHashTable *runs; /* by id: for each metric, the logarithm of how many times worse it was */
    size_t peers;     /* the most on one build */
};

struct rank {
    const char *name;
    size_t runs, peers;
    double slower; /* a logarithm */
    double chance; /* that noise alone makes it look this slow */
};

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

static void free_device(void *device)
{
    g_hash_table_unref(((struct device *)device)->runs);
    g_free(device);
}

struct td_devices *td_devices_new(void)
{
    struct td_devices *devices = g_new(struct td_devices, 1);
    devices->models = g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)g_tree_unref);
    return devices;
}

void td_devices_free(struct td_devices *devices)
{
    g_tree_unref(devices->models);
    g_free(devices);
}

static struct device *device_of(struct td_devices *devices, const struct td_run *run)
{
    GTree *model = g_tree_lookup(devices->models, run->model);
    if (!model) {
        model = g_tree_new_full(compare_names, NULL, g_free, free_device);
        g_tree_insert(devices->models, g_strdup(run->model), model);
    }
    struct device *device = g_tree_lookup(model, run->device);
    if (!device) {
        device = g_new0(struct device, 1);
        device->runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                             (GDestroyNotify)g_array_unref);
        g_tree_insert(model, g_strdup(run->device), device);
    }
    return device;
}

static void add_ratio(struct device *device, const struct td_run *run, double ratio)
{
    GArray *ratios = g_hash_table_lookup(device->runs, &run->id);
    if (!ratios) {
        ratios = g_array_new(false, false, sizeof(double));
        g_hash_table_insert(device->runs, g_memdup2(&run->id, sizeof run->id), ratios);
    }
    g_array_append_val(ratios, ratio);
}

static void compare_on_build(struct td_devices *devices, struct td_stretch build, double sign)
{
    g_autofree double *levels = g_new(double, build.count);
    size_t count = 0;
    for (struct td_stretch rest = build, own; td_history_take(&rest, TD_SAME_DEVICE, &own);)
        if (*own.points->run->device)
            levels[count++] = td_history_median(own);
    if (count < 2)
        return;
    double middle = td_median_of((struct td_group){levels, count});
    for (size_t i = 0; i < build.count; i++) {
        const struct td_point *point = &build.points[i];
        bool is_last = point->run->device == build.points[build.count - 1].run->device;
        /* The median of two would halve their difference, so each is held against the other. */
        double usual = count == 2 ? levels[is_last ? 0 : 1] : middle;
        if (!*point->run->device || point->value <= 0 || usual <= 0)
            continue;
        struct device *device = device_of(devices, point->run);
        device->peers = MAX(device->peers, count - 1);
        add_ratio(device, point->run, sign * (log(point->value) - log(usual)));
    }
}

void td_devices_add(struct td_devices *devices, const struct td_history *history)
{
    /* Heat and age change times; sizes and counts would only dilute them. */
    const char *unit = history->series->unit;
    if (history->rule.direction == TD_NO_DIRECTION || (*unit && !g_str_equal(unit, "ns")))
        return;
    double sign = td_direction_sign((enum td_direction)history->rule.direction);
    size_t remaining = 0;
    struct td_stretch build;
    for (struct td_stretch rest = history->points; td_history_take(&rest, TD_SAME_BUILD, &build);)
        remaining++;
    for (struct td_stretch rest = history->points; td_history_take(&rest, TD_SAME_BUILD, &build);)
        if (remaining-- <= LATEST_BUILDS && td_run_is_of_track(build.points->run))
            compare_on_build(devices, build, sign);
}

/* The metrics of a run move together, so each run counts once. */
static gboolean add_rank(void *name, void *value, void *ranks)
{
    const struct device *device = value;
    g_autofree double *runs = g_new(double, g_hash_table_size(device->runs));
    size_t count = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, device->runs);
    for (void *found; g_hash_table_iter_next(&each, NULL, &found);) {
        const GArray *ratios = found;
        runs[count++] = td_median_of((struct td_group){(const void *)ratios->data, ratios->len});
    }
    struct rank rank = {name, count, device->peers, td_median_of((struct td_group){runs, count}),
                        1};
    if (count >= FEWEST_RUNS) {
        double error = sqrt(td_variance_of((struct td_group){runs, count})) / sqrt((double)count);
        double mean = td_mean_of((struct td_group){runs, count});
        rank.chance = error > 0 ? td_student_tail(mean / error, (double)count - 1) : 0;
    }
    g_array_append_val(ranks, rank);
    return false;
}

static int slowest_first(const void *a, const void *b)
{
    const struct rank *first = a, *second = b;
    return TD_COMPARE(second->slower, first->slower);
}

struct ranking {
    GArray *rows; /* of struct td_device_rank */
    GStringChunk *texts;
};

static gboolean rank_model(void *name, void *model, void *context)
{
    const struct ranking *ranking = context;
    g_autoptr(GArray) ranks = g_array_new(false, false, sizeof(struct rank));
    g_tree_foreach(model, add_rank, ranks);
    g_array_sort(ranks, slowest_first);
    g_autofree double *slower = g_new(double, ranks->len);
    for (guint i = 0; i < ranks->len; i++)
        slower[i] = g_array_index(ranks, struct rank, i).slower;
    double spread = td_spread_of((struct td_group){slower, ranks->len});
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = &g_array_index(ranks, struct rank, i);
        double percent = fmin(100 * expm1(rank->slower), G_MAXFLOAT);
        bool is_large = percent > OUTLIER_PERCENT && rank->slower > OUTLIER_SPREADS * spread;
        bool is_significant = rank->chance < FALSE_ALARM_RATE / ranks->len;
        struct td_device_rank row = {
            .model = g_string_chunk_insert_const(ranking->texts, name),
            .device = g_string_chunk_insert_const(ranking->texts, rank->name),
            .runs = rank->runs,
            .peers = rank->peers,
            .slower_percent = percent,
            .is_outlier = ranks->len >= FEWEST_DEVICES && is_large && is_significant};
        g_array_append_val(ranking->rows, row);
    }
    return false; /* go on to the next model */
}

void td_devices_rank(const struct td_devices *devices, GArray *ranks, GStringChunk *texts)
{
    g_tree_foreach(devices->models, rank_model, &(struct ranking){ranks, texts});
}
