#include "gate/measurements/measurements.h"

const char *const td_direction_names[] = {"lower", "higher", "none", NULL};

enum td_direction td_direction_named(const char *name)
{
    for (int direction = 0; td_direction_names[direction]; direction++)
        if (g_str_equal(td_direction_names[direction], name))
            return (enum td_direction)direction;
    return TD_NO_DIRECTION;
}

static void free_series(void *series)
{
    g_array_unref(((struct td_series *)series)->points);
    g_clear_pointer(&((struct td_series *)series)->runs, g_ptr_array_unref);
    g_free(series);
}

static guint hash_series(const void *key)
{
    const struct td_series *series = key;
    return g_direct_hash(series->scenario) * 31 + g_direct_hash(series->name);
}

static gboolean same_series(const void *a, const void *b)
{
    const struct td_series *first = a, *second = b;
    return first->scenario == second->scenario && first->name == second->name;
}

struct td_measurements *td_measurements_new(void)
{
    struct td_measurements *all = g_new(struct td_measurements, 1);
    *all = (struct td_measurements){.runs = g_ptr_array_new_with_free_func(g_free),
                                    .series = g_ptr_array_new_with_free_func(free_series),
                                    .baselines = td_baseline_choices_new(),
                                    .stand_ins = g_ptr_array_new_with_free_func(g_free),
                                    .texts = g_string_chunk_new(4096),
                                    .first_runs = g_hash_table_new(NULL, NULL),
                                    .series_by_name = g_hash_table_new(hash_series, same_series)};
    return all;
}

void td_measurements_free(struct td_measurements *all)
{
    g_hash_table_unref(all->series_by_name);
    g_hash_table_unref(all->first_runs);
    g_ptr_array_unref(all->series);
    g_ptr_array_unref(all->runs);
    g_ptr_array_unref(all->stand_ins);
    g_ptr_array_unref(all->baselines);
    g_string_chunk_free(all->texts);
    g_free(all);
}

const char *td_measurements_text(struct td_measurements *all, const char *text)
{
    return g_string_chunk_insert_const(all->texts, text ? text : "");
}

struct td_run *td_measurements_add_run(struct td_measurements *all, const struct td_run *run)
{
    struct td_run *copy = g_memdup2(run, sizeof *run);
    copy->build = td_measurements_text(all, run->build);
    copy->scenario = td_measurements_text(all, run->scenario);
    copy->model = td_measurements_text(all, run->model);
    copy->device = td_measurements_text(all, run->device);
    copy->label = run->label ? td_measurements_text(all, run->label) : NULL;

    const struct td_run *first = g_hash_table_lookup(all->first_runs, copy->build);
    copy->build_index = first ? first->build_index : g_hash_table_size(all->first_runs);
    if (!first)
        g_hash_table_insert(all->first_runs, (void *)copy->build, copy);
    g_ptr_array_add(all->runs, copy);
    return copy;
}

GArray *td_measurements_run_ids(const struct td_measurements *all,
                                bool (*is_wanted)(const struct td_run *run))
{
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < all->runs->len; i++) {
        const struct td_run *run = all->runs->pdata[i];
        if (is_wanted(run))
            g_array_append_vals(ids, &run->id, 1);
    }
    return ids;
}

const char *td_measurements_candidate(const struct td_measurements *all)
{
    for (guint i = 0; i < all->runs->len; i++) {
        const struct td_run *run = all->runs->pdata[i];
        if (run->role == TD_ROLE_CANDIDATE)
            return run->build;
    }
    return all->candidate;
}

const struct td_series *td_measurements_find(struct td_measurements *all, const char *scenario,
                                             const char *name)
{
    struct td_series key = {.scenario = td_measurements_text(all, scenario),
                            .name = td_measurements_text(all, name)};
    return g_hash_table_lookup(all->series_by_name, &key);
}

struct td_series *td_measurements_series(struct td_measurements *all, const char *scenario,
                                         const char *name)
{
    struct td_series key = {.scenario = td_measurements_text(all, scenario),
                            .name = td_measurements_text(all, name),
                            .unit = ""};
    struct td_series *series = g_hash_table_lookup(all->series_by_name, &key);
    if (series)
        return series;
    key.points = g_array_new(false, false, sizeof(struct td_point));
    series = g_memdup2(&key, sizeof key);
    g_hash_table_add(all->series_by_name, series);
    g_ptr_array_add(all->series, series);
    return series;
}

guint td_series_count_runs(const struct td_measurements *all, const struct td_series *series,
                           enum td_role side, const char *model)
{
    const GPtrArray *runs = td_series_runs(all, series);
    guint count = 0;
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        count += run->role == side && run->scenario == series->scenario &&
                 (!model || run->model == model);
    }
    return count;
}
