#include "gate/detect/detect.h"

#include "gate/detect/causes.h"
#include "gate/detect/devices.h"
#include "gate/detect/news.h"
#include "gate/detect/track.h"
#include "store/projects.h"
#include "store/runs.h"
#include "store/version.h"

#include <inttypes.h>
#include <math.h>

#define DEFAULT_FLOOR 0.015 /* under the gate's: many builds show smaller changes than two do */

struct search {
    const struct td_detect *detect;
    struct td_devices *devices;
    struct td_detection *result;
};

static bool policy_sets_floor(const struct td_policy *policy, const struct td_rule *applied)
{
    for (guint i = 0; i < policy->rules->len; i++) {
        const struct td_rule *given = &g_array_index(policy->rules, struct td_rule, i);
        if (given->name == applied->name && !isnan(given->floor))
            return true;
    }
    return false;
}

static struct td_rule rule_for(const struct td_policy *policy, const struct td_series *series)
{
    struct td_rule rule = td_policy_rule(policy, series);
    if (!policy_sets_floor(policy, &rule))
        rule.floor = fmin(rule.floor, DEFAULT_FLOOR);
    return rule;
}

static bool is_watched(const struct td_measurements *all, const struct td_rule *rule)
{
    return all->chosen ? rule->mode != TD_MODE_IGNORE : td_rule_is_watched(rule);
}

/* The change points, in an array to unref. */
static GArray *examine(struct search *search, const struct td_track *track,
                       struct td_measurements *all)
{
    const struct td_track_query *query = &search->detect->query;
    GArray *found = g_array_new(false, false, sizeof(struct td_change_point));
    for (guint i = 0; i < all->series->len; i++) {
        struct td_series *series = all->series->pdata[i];
        struct td_history history = {.project = track->project,
                                     .branch = track->branch,
                                     .pinned = track->pinned,
                                     .series = series,
                                     .rule = rule_for(search->detect->policy, series)};
        if (!is_watched(all, &history.rule) || !td_label_matches(series->scenario, query->scenario))
            continue;
        struct td_stretch rest = td_history_sort(series);
        while (td_history_take(&rest, TD_SAME_MODEL, &history.points)) {
            if (!td_label_matches(history.points.points->run->model, query->model))
                continue;
            td_find_changes(&history, found, search->result->texts);
            td_devices_add(search->devices, &history);
            search->result->series++;
        }
    }
    return found;
}

/* Equal texts of a result have one address. */
static guint hash_place(const void *key)
{
    const struct td_change_point *point = key;
    return g_direct_hash(point->build) ^ g_direct_hash(point->scenario) ^
           g_direct_hash(point->model);
}

static gboolean is_same_place(const void *a, const void *b)
{
    const struct td_change_point *first = a, *second = b;
    return first->kind == second->kind && first->build == second->build &&
           first->scenario == second->scenario && first->model == second->model &&
           first->previous_build == second->previous_build;
}

/* Puts one track's change points in a group for each place. */
static void group_changes(struct td_detection *result, GArray *found)
{
    g_autoptr(GHashTable) places = g_hash_table_new(hash_place, is_same_place);
    for (guint i = 0; i < found->len; i++) {
        struct td_change_point *point = &g_array_index(found, struct td_change_point, i);
        const struct td_change_point *earlier = g_hash_table_lookup(places, point);
        point->group = earlier ? earlier->group : result->groups++;
        g_hash_table_add(places, point);
    }
}

static bool is_searched(const struct td_run *run)
{
    return run->role != TD_ROLE_UNUSED;
}

static bool warn_of_mixed_decoders(PGconn *db, const struct td_track *track,
                                   const struct td_measurements *all, struct td_detection *result,
                                   struct td_error *err)
{
    g_autoptr(GArray) run_ids = td_measurements_run_ids(all, is_searched);
    g_autoptr(GArray) versions = td_select_decoder_versions(db, run_ids, err);
    if (!versions)
        return false;
    if (versions->len > 1)
        g_ptr_array_add(
            result->warnings,
            g_strdup_printf(
                "different decoder versions (%" PRId64 " to %" PRId64 ") loaded the runs of "
                "project=%s branch=%s scenario=%s model=%s, which can itself change a metric; "
                "see `tracedock reload --outdated`",
                g_array_index(versions, int64_t, 0),
                g_array_index(versions, int64_t, versions->len - 1), track->project, track->branch,
                track->scenario, track->model));
    return true;
}

static bool fail_without_baseline(const struct td_track_query *query, struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND, "the baseline %s has no run to compare with",
                   query->baseline);
}

static bool fail_without_runs(struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND, "found no measurements of such runs");
}

static bool detect_in_table(struct search *search, struct td_error *err)
{
    const struct td_track_query *query = &search->detect->query;
    struct td_measurements *table = search->detect->table;
    bool has_baseline = false;
    for (guint i = 0; i < table->runs->len; i++) {
        struct td_run *run = table->runs->pdata[i];
        run->id = i;
        has_baseline |= g_strcmp0(run->build, query->baseline) == 0;
    }
    if (query->baseline && !has_baseline)
        return fail_without_baseline(query, err);
    struct td_track whole_table = {.project = "", .branch = "", .pinned = query->baseline};
    g_autoptr(GArray) found = examine(search, &whole_table, table);
    group_changes(search->result, found);
    g_array_append_vals(search->result->change_points, found->data, found->len);
    td_devices_rank(search->devices, search->result->devices, search->result->texts);
    return search->result->series > 0 || fail_without_runs(err);
}

static bool detect_in_track(PGconn *db, struct search *search, const struct td_track *track,
                            struct td_error *err)
{
    const struct td_detect *detect = search->detect;
    g_autoptr(td_measurements) all = td_track_read(db, track, detect->builds, detect->policy,
                                                   &search->result->runs_left_out, err);
    if (!all)
        return false;
    g_autoptr(GArray) found = examine(search, track, all);
    group_changes(search->result, found);
    td_explain_changes(db, all, found, search->result); /* slow, so before anything is locked */
    if (!td_db_begin(db, err) ||
        !td_track_store_changes(db, track, all, found, search->result->texts, err) ||
        !td_queue_news(db, detect, search->result, found, err) || !td_db_commit(db, err))
        return false;
    g_array_append_vals(search->result->change_points, found->data, found->len);
    return warn_of_mixed_decoders(db, track, all, search->result, err);
}

/* A slip of the keyboard must not replace what is stored with nothing. */
static bool check_tracks(const struct td_track_query *query, const GArray *tracks,
                         struct td_error *err)
{
    if (tracks->len == 0 && (query->project || query->branch || query->scenario || query->model))
        return fail_without_runs(err);
    if (!query->baseline)
        return true;
    for (guint i = 0; i < tracks->len; i++)
        if (g_array_index(tracks, struct td_track, i).pinned)
            return true;
    return fail_without_baseline(query, err);
}

/* A baseline is one project's build, so it narrows the search to that project. */
static GArray *select_tracks(PGconn *db, struct td_track_query query, GStringChunk *texts,
                             struct td_error *err)
{
    g_autofree char *project = NULL;
    if (query.baseline) {
        query.project = project = td_project_of_build(db, query.project, query.baseline, err);
        if (!project)
            return NULL;
    }
    return td_select_tracks(db, &query, texts, err);
}

static bool detect_in_database(struct search *search, struct td_error *err)
{
    const struct td_track_query *query = &search->detect->query;
    struct td_detection *result = search->result;
    g_autoptr(PGconn) db = td_db_open(search->detect->database_url, err);
    g_autoptr(GArray) tracks = db ? select_tracks(db, *query, result->texts, err) : NULL;
    if (!tracks || !check_tracks(query, tracks, err) ||
        !td_drop_stale_change_points(db, query->project, err))
        return false;
    for (guint i = 0; i < tracks->len; i++)
        if (!detect_in_track(db, search, &g_array_index(tracks, struct td_track, i), err))
            return false;
    td_devices_rank(search->devices, result->devices, result->texts);
    return td_replace_device_ranks(db, query->model, result->devices, err);
}

struct td_detection *td_detect_run(const struct td_detect *detect, struct td_error *err)
{
    g_autoptr(td_detection) result = g_new0(struct td_detection, 1);
    result->change_points = g_array_new(false, false, sizeof(struct td_change_point));
    result->devices = g_array_new(false, false, sizeof(struct td_device_rank));
    result->explanations = g_ptr_array_new_with_free_func(td_explanation_free);
    result->warnings = g_ptr_array_new_with_free_func(g_free);
    result->texts = g_string_chunk_new(4096);

    g_autoptr(td_devices) devices = td_devices_new();
    struct search search = {detect, devices, result};
    bool done = detect->table ? detect_in_table(&search, err) : detect_in_database(&search, err);
    return done ? g_steal_pointer(&result) : NULL;
}

void td_detection_free(struct td_detection *detection)
{
    g_array_unref(detection->change_points);
    g_array_unref(detection->devices);
    g_ptr_array_unref(detection->explanations);
    g_ptr_array_unref(detection->warnings);
    g_string_chunk_free(detection->texts);
    g_free(detection);
}

const struct td_explanation *td_explanation_of_change(const struct td_detection *detection,
                                                      const struct td_change_point *change)
{
    bool has_one =
        change->verdict == TD_CHANGE_REGRESSION && change->group < detection->explanations->len;
    return has_one ? detection->explanations->pdata[change->group] : NULL;
}
