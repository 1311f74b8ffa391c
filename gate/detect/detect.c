#include "gate/detect/detect.h"

#include "gate/detect/devices.h"
#include "gate/detect/store.h"
#include "store/version.h"
#include "store/outcome.h"

#include <math.h>

#define DEFAULT_FLOOR 0.015 /* under the gate's: many builds show smaller changes than two do */

struct findings {
    cJSON *changes, *ranks;
    struct td_devices *devices;
    size_t series, left_out;
};

static bool passes(const char *label, const char *wanted)
{
    return !wanted || g_str_equal(label, wanted);
}

static struct td_rule rule_for(const struct td_policy *policy, const struct td_series *series)
{
    struct td_rule rule = td_policy_rule(policy, series);
    for (guint i = 0; i < policy->rules->len; i++) {
        const struct td_rule *given = &g_array_index(policy->rules, struct td_rule, i);
        if (given->name == rule.name && !isnan(given->floor))
            return rule;
    }
    rule.floor = fmin(rule.floor, DEFAULT_FLOOR);
    return rule;
}

static void examine(const struct td_detect *detect, const struct td_track *track,
                    struct td_measurements *all, cJSON *changes, struct findings *found)
{
    for (guint i = 0; i < all->series->len; i++) {
        struct td_series *series = all->series->pdata[i];
        struct td_history history = {.branch = track->branch,
                                     .pinned = track->pinned,
                                     .series = series,
                                     .rule = rule_for(detect->policy, series)};
        if (!td_is_watched(all, &history.rule) || !passes(series->scenario, detect->scenario))
            continue;
        struct td_stretch rest = td_history_sort(series);
        while (td_history_take(&rest, TD_SAME_MODEL, &history.points)) {
            if (!passes(history.points.points->run->model, detect->model))
                continue;
            td_find_changes(&history, changes);
            td_devices_add(found->devices, &history);
            found->series++;
        }
    }
}

static bool no_baseline(const struct td_detect *detect, struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND, "the baseline %s has no run to compare with",
                   detect->baseline);
}

static bool no_runs(struct td_error *err)
{
    return td_fail(err, TD_E_NOT_FOUND, "found no measurements of such runs");
}

static bool detect_in_table(const struct td_detect *detect, struct findings *found,
                            struct td_error *err)
{
    bool has_baseline = !detect->baseline;
    for (guint i = 0; i < detect->table->runs->len; i++) {
        struct td_run *run = detect->table->runs->pdata[i];
        run->id = i;
        has_baseline |= g_strcmp0(run->build, detect->baseline) == 0;
    }
    if (!has_baseline)
        return no_baseline(detect, err);
    examine(detect, &(struct td_track){.branch = "", .pinned = detect->baseline}, detect->table,
            found->changes, found);
    found->ranks = td_devices_rank(found->devices);
    return found->series || no_runs(err);
}

static bool detect_in_track(PGconn *db, const struct td_detect *detect,
                            const struct td_track *track, struct findings *found,
                            struct td_error *err)
{
    g_autoptr(td_measurements) all = td_detect_read(db, detect, track, &found->left_out, err);
    if (!all)
        return false;
    g_autoptr(cJSON) changes = cJSON_CreateArray();
    examine(detect, track, all, changes, found);
    if (!td_detect_store_changes(db, track, all, changes, err))
        return false;
    while (changes->child)
        cJSON_AddItemToArray(found->changes, cJSON_DetachItemFromArray(changes, 0));
    return true;
}

static struct td_track track_at(const PGresult *tracks, int row)
{
    return (struct td_track){PQgetvalue(tracks, row, 0), PQgetvalue(tracks, row, 1),
                             PQgetvalue(tracks, row, 2),
                             PQgetisnull(tracks, row, 3) ? NULL : PQgetvalue(tracks, row, 3)};
}

/* A slip of the keyboard must not replace what is stored with nothing. */
static bool check_tracks(const struct td_detect *detect, const PGresult *tracks,
                         struct td_error *err)
{
    if (!PQntuples(tracks) && (detect->branch || detect->scenario || detect->model))
        return no_runs(err);
    bool has_baseline = !detect->baseline;
    for (int row = 0; row < PQntuples(tracks); row++)
        has_baseline |= track_at(tracks, row).pinned != NULL;
    return has_baseline || no_baseline(detect, err);
}

static bool detect_in_database(const struct td_detect *detect, struct findings *found,
                               struct td_error *err)
{
    g_autoptr(PGconn) db = td_db_connect(detect->database_url, err);
    g_autoptr(PGresult) tracks =
        db && td_check_schema(db, err) ? td_detect_tracks(db, detect, err) : NULL;
    if (!tracks || !check_tracks(detect, tracks, err))
        return false;
    for (int row = 0; row < PQntuples(tracks); row++) {
        struct td_track track = track_at(tracks, row);
        if (!detect_in_track(db, detect, &track, found, err))
            return false;
    }
    found->ranks = td_devices_rank(found->devices);
    return td_detect_store_ranks(db, detect->model, found->ranks, err);
}

cJSON *td_detect_run(const struct td_detect *detect, struct td_error *err)
{
    g_autoptr(td_devices) devices = td_devices_new();
    struct findings found = {.changes = cJSON_CreateArray(), .devices = devices};
    bool done = (detect->table ? detect_in_table : detect_in_database)(detect, &found, err);
    g_autoptr(cJSON) result = cJSON_CreateObject();
    cJSON_AddNumberToObject(result, "series", (double)found.series);
    cJSON_AddNumberToObject(result, "runs_left_out", (double)found.left_out);
    cJSON_AddItemToObject(result, "change_points", found.changes);
    cJSON_AddItemToObject(result, "devices", found.ranks);
    return done ? g_steal_pointer(&result) : NULL;
}
