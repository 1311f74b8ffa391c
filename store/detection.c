#include "store/detection.h"

#include "store/array.h"

static const char tracks_sql[] =
    "SELECT project, branch, scenario, model, pinned FROM store.detect_tracks($1, $2, $3, $4, $5)";

static const char runs_sql[] = "SELECT run_id, build, device, is_history, is_trusted"
                               " FROM store.detect_runs($1, $2, $3, $4, $5, $6, $7)";

/* Both procedures take their rows as jsonb, and CALL allows no subquery to make that of arrays. */
static const char change_points_json_sql[] =
    "SELECT jsonb_build_object('runs', $1::bigint[], 'metrics', $2::text[], 'margin', $3::integer),"
    "  coalesce(jsonb_agg(change), '[]')"
    " FROM unnest($4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],"
    "   $10::numeric[], $11::numeric[], $12::numeric[])"
    "  AS change (metric, unit, kind, verdict, build, previous_build,"
    "   before, after, change_percent)";

/* A row for each of the changes $5, in their order. */
static const char stored_sql[] =
    "SELECT DISTINCT ON (position) commit, previous_commit, commit_range, decoder_changed, accepted"
    " FROM jsonb_array_elements($5) WITH ORDINALITY AS given (change, position)"
    " LEFT JOIN tracedock.change_point"
    "  ON (project, branch, scenario, model, metric, kind, build)"
    "   = ($1, $2, $3, $4, change ->> 'metric', change ->> 'kind', change ->> 'build')"
    " ORDER BY position";

static const char ranks_json_sql[] =
    "SELECT coalesce(jsonb_agg(given), '[]')"
    " FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::numeric[], $6::boolean[])"
    "  AS given (model, device, runs, peers, slower_percent, is_outlier)";

const char *td_change_kind_name(enum td_change_kind kind)
{
    static const char *const names[] = {[TD_CHANGE_STEP] = "step", [TD_CHANGE_DRIFT] = "drift"};
    return names[kind];
}

const char *td_change_verdict_name(enum td_change_verdict verdict)
{
    static const char *const names[] = {[TD_CHANGE_REGRESSION] = "regression",
                                        [TD_CHANGE_IMPROVEMENT] = "improvement",
                                        [TD_CHANGE_NEUTRAL] = "changed"};
    return names[verdict];
}

static void read_track(const struct td_row *row, void *item)
{
    *(struct td_track *)item = (struct td_track){.project = td_row_text(row, 0),
                                                 .branch = td_row_text(row, 1),
                                                 .scenario = td_row_text(row, 2),
                                                 .model = td_row_text(row, 3),
                                                 .pinned = td_row_text(row, 4)};
}

GArray *td_select_tracks(PGconn *db, const struct td_track_query *query, GStringChunk *texts,
                         struct td_error *err)
{
    static const struct td_row_type track_row = {sizeof(struct td_track), read_track};
    return td_db_select(
        db, tracks_sql,
        TD_PARAMS(query->project, query->branch, query->scenario, query->model, query->baseline),
        &track_row, texts, err);
}

static void read_run(const struct td_row *row, void *item)
{
    *(struct td_track_run *)item = (struct td_track_run){.id = td_row_int(row, 0),
                                                         .build = td_row_text(row, 1),
                                                         .device = td_row_text(row, 2),
                                                         .is_history = td_row_bool(row, 3),
                                                         .is_trusted = td_row_bool(row, 4)};
}

GArray *td_select_track_runs(PGconn *db, const struct td_track *track, uint64_t builds,
                             double max_lost_share, GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type run_row = {sizeof(struct td_track_run), read_run};
    g_autofree char *max_lost = g_strdup_printf("%g", max_lost_share);
    return td_db_select(db, runs_sql,
                        TD_PARAMS(track->project, track->branch, track->scenario, track->model,
                                  track->pinned, TD_INT_PARAM(builds), max_lost),
                        &run_row, texts, err);
}

/* One row, with the scope and the changes as store.replace_change_points() takes them. */
static PGresult *pack_search(PGconn *db, const struct td_change_search *search,
                             struct td_error *err)
{
    g_autoptr(GString) metrics = td_array_new(), units = td_array_new();
    g_autoptr(GString) kinds = td_array_new(), verdicts = td_array_new();
    g_autoptr(GString) builds = td_array_new(), previous_builds = td_array_new();
    g_autoptr(GString) before = td_array_new(), after = td_array_new(), percents = td_array_new();
    for (guint i = 0; i < search->found->len; i++) {
        const struct td_change_point *point =
            &g_array_index(search->found, struct td_change_point, i);
        td_array_add_text(metrics, td_str(point->metric));
        td_array_add_text(units, td_str(point->unit));
        td_array_add_text(kinds, td_str(td_change_kind_name(point->kind)));
        td_array_add_text(verdicts, td_str(td_change_verdict_name(point->verdict)));
        td_array_add_text(builds, td_str(point->build));
        td_array_add_text(previous_builds, td_str(point->previous_build));
        td_array_add_double(before, point->before);
        td_array_add_double(after, point->after);
        td_array_add_double(percents, point->change_percent);
    }
    g_autoptr(GString) searched_runs = td_array_of_ints(search->run_ids);
    g_autoptr(GString) searched_metrics = td_array_of_texts(search->metrics);
    return td_db_query(db, change_points_json_sql,
                       TD_PARAMS(searched_runs->str, searched_metrics->str,
                                 TD_INT_PARAM(search->margin), metrics->str, units->str, kinds->str,
                                 verdicts->str, builds->str, previous_builds->str, before->str,
                                 after->str, percents->str),
                       err);
}

static void fill_in(const struct td_row *row, struct td_change_point *point)
{
    point->commit = td_row_text(row, 0);
    point->previous_commit = td_row_text(row, 1);
    point->commit_range = td_row_text(row, 2);
    point->decoder_changed = td_row_bool(row, 3);
    point->accepted = td_row_bool(row, 4);
}

static bool mark_news(PGconn *db, const struct td_track *track, const char *scope,
                      const char *changes, GArray *found, struct td_error *err)
{
    g_autoptr(PGresult) news = td_db_query(
        db, "SELECT store.notice_changes($1, $2, $3, $4, $5, $6) - 1",
        TD_PARAMS(track->project, track->branch, track->scenario, track->model, scope, changes),
        err);
    for (int i = 0; news && i < PQntuples(news); i++)
        g_array_index(found, struct td_change_point, td_db_int(news, i, 0)).is_news = true;
    return news != NULL;
}

bool td_replace_change_points(PGconn *db, const struct td_track *track,
                              const struct td_change_search *search, GStringChunk *texts,
                              struct td_error *err)
{
    g_autoptr(PGresult) packed = pack_search(db, search, err);
    if (!packed)
        return false;
    const char *scope = PQgetvalue(packed, 0, 0), *changes = PQgetvalue(packed, 0, 1);
    if (!mark_news(db, track, scope, changes, search->found, err) ||
        !td_db_execute(
            db, "CALL store.replace_change_points($1, $2, $3, $4, $5, $6)",
            TD_PARAMS(track->project, track->branch, track->scenario, track->model, scope, changes),
            err))
        return false;
    g_autoptr(PGresult) stored = td_db_query(
        db, stored_sql,
        TD_PARAMS(track->project, track->branch, track->scenario, track->model, changes), err);
    for (int i = 0; stored && i < PQntuples(stored); i++)
        fill_in(&(struct td_row){stored, i, texts},
                &g_array_index(search->found, struct td_change_point, i));
    return stored != NULL;
}

bool td_drop_stale_change_points(PGconn *db, const char *project, struct td_error *err)
{
    return td_db_execute(db, "CALL store.drop_stale_change_points($1)", TD_PARAMS(project), err);
}

bool td_replace_device_ranks(PGconn *db, const char *model, const GArray *ranks,
                             struct td_error *err)
{
    g_autoptr(GString) models = td_array_new(), devices = td_array_new();
    g_autoptr(GString) runs = td_array_new(), peers = td_array_new();
    g_autoptr(GString) percents = td_array_new(), outliers = td_array_new();
    for (guint i = 0; i < ranks->len; i++) {
        const struct td_device_rank *rank = &g_array_index(ranks, struct td_device_rank, i);
        td_array_add_text(models, td_str(rank->model));
        td_array_add_text(devices, td_str(rank->device));
        td_array_add_int(runs, (int64_t)rank->runs);
        td_array_add_int(peers, (int64_t)rank->peers);
        td_array_add_double(percents, rank->slower_percent);
        td_array_add_int(outliers, rank->is_outlier);
    }
    g_autofree char *packed = td_db_ask(
        db, ranks_json_sql,
        TD_PARAMS(models->str, devices->str, runs->str, peers->str, percents->str, outliers->str),
        err);
    return packed && td_db_execute(db, "CALL store.replace_device_ranks($1, $2)",
                                   TD_PARAMS(model, packed), err);
}
