#include "gate/detect/store.h"

#include "gate/detect/history.h"
#include "gate/detect/samples.h"
#include "gate/store/runs.h"
#include "store/outcome.h"

#include <inttypes.h>

enum {
    NAMING_RUNS = 50, /* the latest runs, which say what metrics there are */
};

PGresult *td_detect_tracks(PGconn *db, const struct td_detect *detect, struct td_error *err)
{
    return td_db_query(db, "SELECT * FROM store.detect_tracks($1, $2, $3, $4)",
                       TD_PARAMS(detect->branch, detect->scenario, detect->model, detect->baseline),
                       err);
}

static enum td_role role_of(bool is_history, bool is_trusted, int later_runs)
{
    if (!is_trusted)
        return TD_ROLE_UNUSED;
    if (!is_history)
        return TD_ROLE_BASELINE;
    return later_runs < NAMING_RUNS ? TD_ROLE_CANDIDATE : TD_ROLE_HISTORY;
}

static void add_runs(struct td_measurements *all, const struct td_track *track,
                     const PGresult *rows, size_t *left_out)
{
    enum {
        ID,
        BUILD,
        DEVICE,
        IS_HISTORY,
        IS_TRUSTED
    };
    int later_runs = 0;
    for (int row = 0; row < PQntuples(rows); row++)
        later_runs += *PQgetvalue(rows, row, IS_TRUSTED) == 't';
    for (int row = 0; row < PQntuples(rows); row++) {
        bool is_trusted = *PQgetvalue(rows, row, IS_TRUSTED) == 't';
        later_runs -= is_trusted;
        *left_out += !is_trusted;
        td_measurements_add_run(
            all, &(struct td_run){.id = td_db_int(rows, row, ID),
                                  .build = PQgetvalue(rows, row, BUILD),
                                  .scenario = track->scenario,
                                  .model = track->model,
                                  .device = PQgetvalue(rows, row, DEVICE),
                                  .role = role_of(*PQgetvalue(rows, row, IS_HISTORY) == 't',
                                                  is_trusted, later_runs)});
    }
}

struct td_measurements *td_detect_read(PGconn *db, const struct td_detect *detect,
                                       const struct td_track *track, size_t *left_out,
                                       struct td_error *err)
{
    g_autofree char *builds = g_strdup_printf("%" PRIu64, detect->builds);
    g_autofree char *max_lost = g_strdup_printf("%g", detect->policy->max_lost_share);
    g_autoptr(PGresult) rows = td_db_query(
        db, "SELECT * FROM store.detect_runs($1, $2, $3, $4, $5, $6)",
        TD_PARAMS(track->branch, track->scenario, track->model, track->pinned, builds, max_lost),
        err);
    if (!rows)
        return NULL;
    g_autoptr(td_measurements) all = td_measurements_new();
    add_runs(all, track, rows, left_out);
    if (!td_read_metrics(db, all, detect->policy, TD_ROLE_CANDIDATE, NULL, err))
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < all->series->len; i++) {
        const struct td_series *series = all->series->pdata[i];
        struct td_rule rule = td_policy_rule(detect->policy, series);
        if (td_is_watched(all, &rule))
            g_ptr_array_add(names, (void *)series->name);
    }
    return td_read_metrics(db, all, detect->policy, TD_ROLE_HISTORY, names, err)
               ? g_steal_pointer(&all)
               : NULL;
}

static char *what_was_read(const struct td_measurements *read)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *runs = cJSON_AddArrayToObject(json, "runs");
    cJSON *metrics = cJSON_AddArrayToObject(json, "metrics");
    for (guint i = 0; i < read->runs->len; i++) {
        const struct td_run *run = read->runs->pdata[i];
        if (run->role != TD_ROLE_BASELINE)
            cJSON_AddItemToArray(runs, cJSON_CreateNumber((double)run->id));
    }
    for (guint i = 0; i < read->series->len; i++) {
        const struct td_series *series = read->series->pdata[i];
        cJSON_AddItemToArray(metrics, cJSON_CreateString(series->name));
    }
    cJSON_AddNumberToObject(json, "margin", TD_LARGEST_SAMPLE);
    return cJSON_PrintUnformatted(json);
}

bool td_detect_store_changes(PGconn *db, const struct td_track *track,
                             const struct td_measurements *read, const cJSON *changes,
                             struct td_error *err)
{
    g_autofree char *scope = what_was_read(read);
    g_autofree char *found = cJSON_PrintUnformatted(changes);
    return td_db_execute(db, "CALL store.replace_change_points($1, $2, $3, $4, $5)",
                         TD_PARAMS(track->branch, track->scenario, track->model, scope, found),
                         err);
}

bool td_detect_store_ranks(PGconn *db, const char *model, const cJSON *ranks, struct td_error *err)
{
    g_autofree char *found = cJSON_PrintUnformatted(ranks);
    return td_db_execute(db, "CALL store.replace_device_ranks($1, $2)", TD_PARAMS(model, found),
                         err);
}
