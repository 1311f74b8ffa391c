#include "store/definitions.h"

#include "store/array.h"
#include "store/rows.h"

#define REFUSED_QUERY "TD001" /* the SQLSTATE of store.check_definition */

static const char tallies_sql[] =
    "SELECT project, name, spec, version, tally.* FROM store.metric_definition AS definition,"
    " LATERAL (SELECT count(*) FILTER (WHERE status = 'measured'),"
    "  count(*) FILTER (WHERE status = 'unmatched'), count(*) FILTER (WHERE status = 'failed'),"
    "  count(*) FILTER (WHERE status = 'expired'), count(*) FILTER (WHERE status = 'pending'),"
    "  (array_agg(error ORDER BY trace_id DESC) FILTER (WHERE status = 'failed'))[1],"
    "  max(trace_id) FILTER (WHERE status = 'failed')"
    "  FROM tracedock.defined_metric"
    "  WHERE project = definition.project AND name = definition.name) AS tally"
    " WHERE is_current AND project = coalesce($1, project) ORDER BY project, name";

static const char backfill_sql[] =
    "SELECT trace_id FROM store.defined_part"
    " WHERE (status IN ('pending', 'failed') OR status = 'expired' AND $2)"
    " AND project = coalesce($1, project)"
    " GROUP BY trace_id ORDER BY every(status = 'failed'), trace_id DESC";

static const char states_sql[] =
    "SELECT DISTINCT ON (run_id, name) run_id, name, unit, direction, status, error"
    " FROM unnest($1::bigint[]) AS run (id)," /* OFFSET 0 keeps each run an index lookup */
    " LATERAL (SELECT * FROM store.defined_part WHERE run_id = run.id OFFSET 0) AS part"
    " WHERE $2::text[] IS NULL OR name = ANY ($2) ORDER BY run_id, name,"
    " array_position('{pending,failed,expired,measured,unmatched}', status)";

/* As td_db_query, but a refused definition is the user's error, in the store's own words. */
static PGresult *query_checked(PGconn *db, const struct td_definition *definition, const char *sql,
                               int count, const char *const *params, struct td_error *err)
{
    g_autoptr(PGresult) result = PQexecParams(db, sql, count, NULL, params, NULL, NULL, 0);
    if (g_strcmp0(PQresultErrorField(result, PG_DIAG_SQLSTATE), REFUSED_QUERY) != 0)
        return td_db_check_result(db, result, err) ? g_steal_pointer(&result) : NULL;
    td_fail(err, TD_E_USAGE, "metric \"%s\": %s", definition->name,
            PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    return NULL;
}

static bool add_one(PGconn *db, const char *project, const struct td_definition *definition,
                    GStringChunk *texts, GArray *added, struct td_error *err)
{
    g_autoptr(PGresult) result =
        query_checked(db, definition, "SELECT * FROM store.add_definition($1, $2, $3, $4)",
                      TD_PARAMS(project, definition->name, definition->spec,
                                TD_INT_PARAM(definition->timeout_ms)),
                      err);
    if (!result)
        return false;
    struct td_row row = {result, 0, texts};
    struct td_added_definition one = {td_row_text(&row, 0), td_row_int(&row, 1)};
    g_array_append_val(added, one);
    return true;
}

GArray *td_definitions_add(PGconn *db, const char *project, const GArray *definitions,
                           GStringChunk *texts, struct td_error *err)
{
    g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct td_added_definition));
    bool ok = td_db_begin(db, err);
    for (guint i = 0; ok && i < definitions->len; i++)
        ok = add_one(db, project, &g_array_index(definitions, struct td_definition, i), texts,
                     added, err);
    return td_db_end(db, ok, err) ? g_steal_pointer(&added) : NULL;
}

bool td_definition_remove(PGconn *db, const char *project, const char *name, struct td_error *err)
{
    g_autoptr(PGresult) removed = td_db_query(db, "SELECT WHERE store.retire_definition($1, $2)",
                                              TD_PARAMS(project, name), err);
    return removed &&
           (PQntuples(removed) ||
            td_fail(err, TD_E_NOT_FOUND, "project \"%s\" defines no metric \"%s\"", project, name));
}

static void read_tally(const struct td_row *row, void *item)
{
    *(struct td_definition_tally *)item =
        (struct td_definition_tally){.project = td_row_text(row, 0),
                                     .name = td_row_text(row, 1),
                                     .spec = td_row_text(row, 2),
                                     .version = td_row_int(row, 3),
                                     .measured = td_row_int(row, 4),
                                     .unmatched = td_row_int(row, 5),
                                     .failed = td_row_int(row, 6),
                                     .expired = td_row_int(row, 7),
                                     .pending = td_row_int(row, 8),
                                     .last_error = td_row_text(row, 9),
                                     .failed_trace_id = td_row_int(row, 10)};
}

GArray *td_definitions_list(PGconn *db, const char *project, GStringChunk *texts,
                            struct td_error *err)
{
    static const struct td_row_type tally_row = {sizeof(struct td_definition_tally), read_tally};
    return td_db_select(db, tallies_sql, TD_PARAMS(project), &tally_row, texts, err);
}

GArray *td_traces_to_backfill(PGconn *db, const char *project, bool with_expired,
                              struct td_error *err)
{
    return td_db_select_ints(db, backfill_sql, TD_PARAMS(project, TD_BOOL_PARAM(with_expired)),
                             err);
}

GArray *td_traces_pending(PGconn *db, const GArray *trace_ids, const char *project,
                          struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_ints(trace_ids);
    return td_db_select_ints(
        db,
        "SELECT id FROM unnest($1::bigint[]) AS id WHERE EXISTS ("
        " SELECT FROM store.due_definitions(id, $2) WHERE store.lacks_input(id, spec))",
        TD_PARAMS(ids->str, project), err);
}

static PGresult *ask_trial(PGconn *db, const struct td_definition *definition, const char *trace,
                           struct td_error *err)
{
    const char *timeout = TD_INT_PARAM(definition->timeout_ms);
    if (!td_db_execute(db, "SELECT store.limit_next_statement($1)", TD_PARAMS(timeout), err))
        return NULL;
    return query_checked(db, definition,
                         "SELECT status, value, unit, error FROM store.try_definition($1, $2, $3)",
                         TD_PARAMS(trace, definition->spec, timeout), err);
}

bool td_definition_try(PGconn *db, const struct td_definition *definition, int64_t trace_id,
                       GStringChunk *texts, struct td_tried_value *tried, struct td_error *err)
{
    const char *trace = TD_INT_PARAM(trace_id);
    g_autoptr(PGresult) result = ask_trial(db, definition, trace, err);
    if (!result)
        return false;
    if (!PQntuples(result))
        return td_fail(err, TD_E_NOT_FOUND, "there is no trace %s", trace);
    struct td_row row = {result, 0, texts};
    *tried = (struct td_tried_value){td_row_text(&row, 0), td_row_double(&row, 1),
                                     td_row_text(&row, 2), td_row_text(&row, 3)};
    return true;
}

static void read_state(const struct td_row *row, void *item)
{
    *(struct td_defined_state *)item = (struct td_defined_state){.run_id = td_row_int(row, 0),
                                                                 .name = td_row_text(row, 1),
                                                                 .unit = td_row_text(row, 2),
                                                                 .direction = td_row_text(row, 3),
                                                                 .status = td_row_text(row, 4),
                                                                 .error = td_row_text(row, 5)};
}

GArray *td_select_defined_states(PGconn *db, const GArray *run_ids, const GPtrArray *names,
                                 GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type state_row = {sizeof(struct td_defined_state), read_state};
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    g_autoptr(GString) wanted = names ? td_array_of_texts(names) : NULL;
    return td_db_select(db, states_sql, TD_PARAMS(ids->str, wanted ? wanted->str : NULL),
                        &state_row, texts, err);
}

static const char subject_sql[] =
    "SELECT spec ->> 'kind', spec ->> 'measure',"
    " coalesce(spec ->> 'process', spec #>> '{during,process}', spec #>> '{from,process}'),"
    " coalesce(spec ->> 'slice', spec #>> '{during,slice}'),"
    " spec ->> 'event', spec ->> 'function', spec ->> 'library'"
    " FROM store.metric_definition JOIN store.run USING (project)"
    " WHERE run_id = $1 AND name = $2 AND is_current";

static void read_subject(const struct td_row *row, void *item)
{
    *(struct td_metric_subject *)item = (struct td_metric_subject){.kind = td_row_text(row, 0),
                                                                   .measure = td_row_text(row, 1),
                                                                   .process = td_row_text(row, 2),
                                                                   .slice = td_row_text(row, 3),
                                                                   .event = td_row_text(row, 4),
                                                                   .function = td_row_text(row, 5),
                                                                   .library = td_row_text(row, 6)};
}

bool td_select_metric_subject(PGconn *db, int64_t run_id, const char *metric, GStringChunk *texts,
                              struct td_metric_subject *subject, struct td_error *err)
{
    static const struct td_row_type subject_row = {sizeof(struct td_metric_subject), read_subject};
    g_autoptr(GArray) rows = td_db_select(db, subject_sql, TD_PARAMS(TD_INT_PARAM(run_id), metric),
                                          &subject_row, texts, err);
    *subject = rows && rows->len ? g_array_index(rows, struct td_metric_subject, 0)
                                 : (struct td_metric_subject){0};
    return rows != NULL;
}
