#include "gate/read/hybrid.h"

/* Runs that an older decoder loaded have the parts alone, and must be judged by those. */
static bool has_all_runs_of(const struct td_series *whole, const struct td_series *part)
{
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < whole->points->len; i++)
        g_hash_table_add(runs, (void *)g_array_index(whole->points, struct td_point, i).run);
    for (guint i = 0; i < part->points->len; i++)
        if (!g_hash_table_contains(runs, g_array_index(part->points, struct td_point, i).run))
            return false;
    return true;
}

static void link_event(struct td_measurements *measurements, const struct td_core_event *event)
{
    g_autofree char *prefix = g_strconcat("period/", event->name, NULL);
    for (guint i = 0; i < measurements->series->len; i++) {
        struct td_series *part = measurements->series->pdata[i];
        if (!g_str_has_prefix(part->name, prefix))
            continue;
        const char *process = part->name + strlen(prefix);
        if (*process && *process != '/')
            continue;
        g_autofree char *name = g_strconcat("period/", event->combined_name, process, NULL);
        const struct td_series *whole = td_measurements_find(measurements, part->scenario, name);
        if (whole && has_all_runs_of(whole, part))
            part->all_cores = whole;
    }
}

bool td_link_core_metrics(PGconn *db, struct td_measurements *measurements, struct td_error *err)
{
    g_autoptr(GArray) run_ids = td_measurements_run_ids(measurements, td_run_is_compared);
    g_autoptr(GArray) events = td_select_core_events(db, run_ids, measurements->texts, err);
    for (guint i = 0; events && i < events->len; i++)
        link_event(measurements, &g_array_index(events, struct td_core_event, i));
    return events != NULL;
}
