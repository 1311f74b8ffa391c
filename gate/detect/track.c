#include "gate/detect/track.h"

#include "gate/detect/history.h"
#include "gate/detect/samples.h"
#include "gate/read/read.h"

enum {
    NAMING_RUNS = 50, /* the latest runs, which say what metrics there are */
};

static enum td_role role_of(const struct td_track_run *run, size_t later_runs)
{
    if (!run->is_trusted)
        return TD_ROLE_UNUSED;
    if (!run->is_history)
        return TD_ROLE_BASELINE;
    return later_runs < NAMING_RUNS ? TD_ROLE_CANDIDATE : TD_ROLE_HISTORY;
}

static size_t count_trusted(const GArray *runs)
{
    size_t count = 0;
    for (guint i = 0; i < runs->len; i++)
        if (g_array_index(runs, struct td_track_run, i).is_trusted)
            count++;
    return count;
}

static void add_runs(struct td_measurements *all, const struct td_track *track, const GArray *runs)
{
    size_t later_runs = count_trusted(runs);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_track_run *run = &g_array_index(runs, struct td_track_run, i);
        if (run->is_trusted)
            later_runs--;
        td_measurements_add_run(all, &(struct td_run){.id = run->id,
                                                      .build = run->build,
                                                      .scenario = track->scenario,
                                                      .model = track->model,
                                                      .device = run->device,
                                                      .role = role_of(run, later_runs)});
    }
}

struct td_measurements *td_track_read(PGconn *db, const struct td_track *track, uint64_t builds,
                                      const struct td_policy *policy, size_t *left_out,
                                      struct td_error *err)
{
    g_autoptr(td_measurements) all = td_measurements_new();
    g_autoptr(GArray) runs =
        td_select_track_runs(db, track, builds, policy->max_lost_share, all->texts, err);
    if (!runs)
        return NULL;
    *left_out += runs->len - count_trusted(runs);
    add_runs(all, track, runs);
    return td_read_metrics(db, all, policy, td_rule_is_watched, err) ? g_steal_pointer(&all) : NULL;
}

bool td_track_store_changes(PGconn *db, const struct td_track *track,
                            const struct td_measurements *searched, GArray *change_points,
                            GStringChunk *texts, struct td_error *err)
{
    g_autoptr(GArray) run_ids = td_measurements_run_ids(searched, td_run_is_of_track);
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    for (guint i = 0; i < searched->series->len; i++) {
        const struct td_series *series = searched->series->pdata[i];
        g_ptr_array_add(metrics, (void *)series->name);
    }
    struct td_change_search search = {.run_ids = run_ids,
                                      .metrics = metrics,
                                      .margin = TD_LARGEST_SAMPLE,
                                      .found = change_points};
    return td_replace_change_points(db, track, &search, texts, err);
}
