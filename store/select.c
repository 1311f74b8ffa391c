#include "store/select.h"

#include "store/array.h"
#include "store/projects.h"
#include "store/rows.h"

/* A file that expired and was sent again has two traces; the newer has the detail. */
static const char trace_sql[] =
    "SELECT 0, max((found ->> 'trace_id')::bigint)"
    " FROM json_array_elements(store.search_uploads($1, $2, NULL)) AS found"
    " WHERE found ->> 'trace_id' IS NOT NULL AND $3 IN ('', found ->> 'project')"
    " GROUP BY found ->> 'sha256'";

/* A label that is a column of the run is matched there, and any other on the part's uploads. */
#define IS_OF_BUILD                                                           \
    " build = $1 AND project = $3 AND NOT EXISTS ("                           \
    "  SELECT FROM jsonb_each_text($2::jsonb - 'build') AS wanted"            \
    "  WHERE to_jsonb(run) ->> key IS DISTINCT FROM value"                    \
    "  AND (to_jsonb(run) ? key OR NOT EXISTS ("                              \
    "   SELECT FROM store.upload WHERE sha256 = part.sha256 AND project = $3" \
    "   AND labels ->> key = value)))"

static const char build_sql[] =
    "SELECT min(run_id), max(trace_id) FROM tracedock.run JOIN store.run_trace AS part"
    " USING (run_id) WHERE" IS_OF_BUILD " GROUP BY sha256 ORDER BY 1, 2";

static const char files_sql[] =
    "SELECT run_id, max(trace_id) OVER (PARTITION BY sha256) FROM tracedock.run JOIN ("
    "  SELECT run_id, sha256, trace_id FROM store.run_trace UNION ALL"
    "  SELECT run_id, sha256, trace_id FROM store.run_result JOIN store.upload USING (upload_id))"
    " AS part USING (run_id) WHERE" IS_OF_BUILD;

static void read_trace(const struct td_row *row, void *item)
{
    *(struct td_run_trace *)item =
        (struct td_run_trace){.run_id = td_row_int(row, 0), .trace_id = td_row_int(row, 1)};
}

static const struct td_row_type trace_row = {sizeof(struct td_run_trace), read_trace};

/* `project` is NULL if finding it has failed. */
static GArray *select_traces(PGconn *db, const char *sql, const char *key, const char *project,
                             const struct td_labels *labels, struct td_error *err)
{
    if (!project)
        return NULL;
    g_autofree char *wanted_text = td_labels_text(labels);
    g_autofree char *valid_key = g_utf8_make_valid(key, -1);
    g_autoptr(GArray) traces =
        td_db_select(db, sql, TD_PARAMS(valid_key, wanted_text, project), &trace_row, NULL, err);
    if (!traces || traces->len)
        return g_steal_pointer(&traces);
    td_fail(err, TD_E_NOT_FOUND, "no loaded trace matches \"%s\"%s%s", valid_key,
            labels->count ? " with the labels " : "", labels->count ? wanted_text : "");
    return NULL;
}

GArray *td_select_trace(PGconn *db, const char *key, const struct td_labels *labels,
                        struct td_error *err)
{
    g_autofree char *project = td_project_of_build(db, td_labels_get(labels, "project"),
                                                   td_labels_get(labels, "build"), err);
    g_autoptr(GArray) traces = select_traces(db, trace_sql, key, project, labels, err);
    if (traces && traces->len > 1) {
        td_fail(err, TD_E_USAGE, "%u traces match %s; give more digits", traces->len, key);
        return NULL;
    }
    return g_steal_pointer(&traces);
}

static GArray *select_of_build(PGconn *db, const char *sql, const char *build,
                               const struct td_labels *labels, struct td_error *err)
{
    g_autofree char *project = td_resolve_project(db, td_labels_get(labels, "project"),
                                                  td_labels_get(labels, "build"), build, err);
    return select_traces(db, sql, build, project, labels, err);
}

GArray *td_select_build(PGconn *db, const char *build, const struct td_labels *labels,
                        struct td_error *err)
{
    return select_of_build(db, build_sql, build, labels, err);
}

GArray *td_select_build_files(PGconn *db, const char *build, const struct td_labels *labels,
                              struct td_error *err)
{
    return select_of_build(db, files_sql, build, labels, err);
}

GArray *td_select_run_traces(PGconn *db, const GArray *run_ids, struct td_error *err)
{
    static const char sql[] =
        "SELECT run_id, trace_id FROM store.run_trace WHERE run_id = ANY ($1) ORDER BY 1, 2";
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select(db, sql, TD_PARAMS(ids->str), &trace_row, NULL, err);
}
