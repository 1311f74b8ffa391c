#include "store/detail.h"

#include "base/spool.h"
#include "store/array.h"
#include "store/definitions.h"
#include "store/evaluate.h"
#include "store/loader.h"
#include "store/outcome.h"
#include "store/projects.h"
#include "store/symbols.h"

#define NO_TABLES "{}"

/* Some tables of a trace, on their way back into an open transaction. */
struct loan {
    PGconn *db;
    int64_t trace_id;
    char id[TD_DIGITS_SIZE]; /* the same as text */
    GStrv tables;
    struct td_loader *loader;
};

static struct loan loan_for(PGconn *db, int64_t trace_id)
{
    struct loan loan = {.db = db, .trace_id = trace_id};
    td_db_digits(loan.id, trace_id);
    return loan;
}

static GStrv ask_names(PGconn *db, const char *sql, int count, const char *const *params,
                       struct td_error *err)
{
    g_autoptr(PGresult) rows = td_db_query(db, sql, count, params, err);
    if (!rows)
        return NULL;
    GStrv names = g_new0(char *, (size_t)PQntuples(rows) + 1);
    for (int row = 0; row < PQntuples(rows); row++)
        names[row] = g_strdup(PQgetvalue(rows, row, 0));
    return names;
}

GStrv td_detail_begin_load(PGconn *db, const char *trace_id, const struct td_labels *labels,
                           struct td_error *err)
{
    const char *project = labels ? td_labels_get(labels, "project") : NULL;
    return ask_names(db, "SELECT store.begin_on_demand($1, $2)",
                     TD_PARAMS(trace_id, project ? project : TD_DEFAULT_PROJECT), err);
}

static bool write_block(void *context, const struct td_block *block, struct td_error *err)
{
    struct loan *loan = context;
    struct td_sink sink = td_loader_sink(loan->loader);
    return !g_strv_contains((const char *const *)loan->tables, block->table->name) ||
           sink.write(sink.context, block, err);
}

static bool take_connection(void *loader, struct td_error *err)
{
    return td_loader_wait(loader, err);
}

static bool copy_tables(struct loan *loan, struct td_bytes blob,
                        const struct td_decode_options *given, struct td_summary *summary,
                        struct td_error *err)
{
    loan->loader = td_loader_new(loan->db, loan->trace_id, err);
    if (!loan->loader)
        return false;
    /* Of no trace, so that the stored use of symbols stays as it is. */
    struct td_stored_symbols symbols = {{.db = loan->db, .options = given},
                                        {take_connection, loan->loader}};
    struct td_decode_options options = *given;
    options.require_header_digest = false; /* its load has decided that */
    options.symbols = td_stored_symbol_source(&symbols);
    int64_t copy_us = 0;
    bool ok = td_decode(blob, &options, (struct td_sink){write_block, loan}, summary, err) &&
              td_loader_finish(loan->loader, &copy_us, err);
    g_clear_pointer(&loan->loader, td_loader_free);
    return ok;
}

static bool check_fit(const struct loan *loan, const struct td_summary *summary,
                      struct td_error *err)
{
    g_autoptr(cJSON) json = td_summary_json(summary);
    g_autofree char *summary_text = cJSON_PrintUnformatted(json);
    g_autofree char *misfit =
        td_db_ask(loan->db, "SELECT store.misfit($1, store.lent_tables($1), $2)",
                  TD_PARAMS(loan->id, summary_text), err);
    return misfit &&
           (!*misfit || td_fail(err, TD_E_NOT_FOUND,
                                "%s; give the workers' --debuginfod-urls if they have any, or "
                                "replace its roll-ups too with `tracedock reload %s --detail keep`",
                                misfit, loan->id));
}

/* `wanted` is an array of tables, or NULL for all. Only a role that restores may clear leftovers,
 * and only a trace that has expired can have any. */
static bool lend(struct loan *loan, const char *wanted, bool clears_leftovers, struct td_bytes blob,
                 const struct td_decode_options *options, struct td_error *err)
{
    g_auto(GStrv) tables =
        ask_names(loan->db, "SELECT store.begin_loan($1, $2)", TD_PARAMS(loan->id, wanted), err);
    if (!tables || !*tables)
        return tables != NULL;
    loan->tables = tables;
    struct td_summary summary;
    bool ok = (!clears_leftovers || td_db_execute(loan->db, "SELECT store.clear_leftovers($1)",
                                                  TD_PARAMS(loan->id), err)) &&
              copy_tables(loan, blob, options, &summary, err) && check_fit(loan, &summary, err);
    loan->tables = NULL;
    return ok;
}

static bool evaluate_and_end(const struct loan *loan, const char *project, struct td_error *err)
{
    return td_evaluate(loan->db, loan->trace_id, project, TD_REDO_NONE, err) &&
           td_db_execute(loan->db, "SELECT store.end_loan($1, true)", TD_PARAMS(loan->id), err);
}

bool td_detail_evaluate(PGconn *db, int64_t trace_id, const char *project, struct td_bytes blob,
                        const struct td_decode_options *options, struct td_error *err)
{
    struct loan loan = loan_for(db, trace_id);
    g_autofree char *due =
        td_db_ask(db, "SELECT store.tables_due($1, $2, false)", TD_PARAMS(loan.id, project), err);
    if (!due)
        return false;
    if (!g_str_equal(due, NO_TABLES) && !lend(&loan, due, false, blob, options, err)) {
        /* A misfit is not the upload's fault. Its definitions stay pending, which a gate tells. */
        if (err->code != TD_E_NOT_FOUND ||
            !td_db_execute(db, "SELECT store.end_loan($1, false)", TD_PARAMS(loan.id), err))
            return false;
    }
    return evaluate_and_end(&loan, project, err);
}

bool td_detail_check(PGconn *db, int64_t trace_id, const char *view, struct td_error *err)
{
    struct loan loan = loan_for(db, trace_id);
    g_autoptr(PGresult) lacking =
        td_db_query(db,
                    "SELECT expired::integer, cardinality(store.restorable_tables($1, shown))"
                    " FROM store.trace, store.tables_behind(ARRAY[$2]) AS shown"
                    " WHERE trace_id = $1 AND store.absent_tables($1) && shown",
                    TD_PARAMS(loan.id, view), err);
    if (!PQntuples(lacking))
        return lacking != NULL;
    return td_fail(err, TD_E_NOT_FOUND,
                   "the detail of trace %s %s; %srun `tracedock reload %s --detail keep`", loan.id,
                   td_db_int(lacking, 0, 0) ? "has expired" : "is on demand",
                   td_db_int(lacking, 0, 1) ? "give --archive, or " : "", loan.id);
}

static GMappedFile *fetch_original(const struct loan *loan, const struct td_detail_source *source,
                                   struct td_error *err)
{
    g_autoptr(PGresult) trace = td_db_query(
        loan->db,
        "SELECT sha256, store.may_restore()::integer, size FROM store.trace WHERE trace_id = $1",
        TD_PARAMS(loan->id), err);
    if (!trace)
        return NULL;
    if (!PQntuples(trace))
        td_fail(err, TD_E_NOT_FOUND, "it has been deleted");
    else if (!td_db_int(trace, 0, 1))
        td_fail(err, TD_E_NOT_FOUND,
                "this connection may not store its events; a member of tracedock_maintainer can, "
                "with `tracedock reload %s --detail keep`",
                loan->id);
    else if (!source->fetch)
        td_fail(err, TD_E_NOT_FOUND,
                "give --archive, or run `tracedock reload FILE --detail keep`");
    else
        return source->fetch(source->context, loan->db, PQgetvalue(trace, 0, 0),
                             (uint64_t)td_db_int(trace, 0, 2), err);
    return NULL;
}

/* Leaves a transaction open, also if it fails. */
static bool begin_from_source(struct loan *loan, const char *wanted,
                              const struct td_detail_source *source, struct td_error *err)
{
    g_autoptr(GMappedFile) file = fetch_original(loan, source, err);
    g_autoptr(PGresult) prepared =
        file ? td_db_query_untimed(loan->db, "SELECT store.prepare_restore($1, $2)",
                                   TD_PARAMS(loan->id, wanted), err)
             : NULL;
    return (prepared && td_db_begin(loan->db, err) &&
            lend(loan, wanted, true, td_mapped_bytes(file), &source->options, err)) ||
           td_fail_within(err, "the events of trace %s are not in the database", loan->id);
}

bool td_detail_restore(PGconn *db, int64_t trace_id, const char *view,
                       const struct td_detail_source *source, bool *restored, struct td_error *err)
{
    *restored = false;
    struct loan loan = loan_for(db, trace_id);
    g_autofree char *lacking =
        td_db_ask(db, "SELECT store.tables_to_show($1, $2)", TD_PARAMS(loan.id, view), err);
    if (!lacking || g_str_equal(lacking, NO_TABLES))
        return lacking != NULL;
    bool ok = begin_from_source(&loan, NULL, source, err) &&
              td_db_execute(db, "SELECT store.finish_restore($1)", TD_PARAMS(loan.id), err);
    *restored = td_db_end(db, ok, err);
    return *restored;
}

bool td_detail_backfill(PGconn *db, int64_t trace_id, const char *project,
                        const struct td_detail_source *source, struct td_error *err)
{
    static const char forget_sql[] =
        "DELETE FROM store.metric_value AS result USING store.metric_definition AS definition"
        " WHERE trace_id = $1 AND result.definition_id = definition.definition_id AND is_current"
        " AND project = coalesce($2, project) AND status IN ('failed', 'expired')"
        " AND NOT store.lacks_input($1, spec)";
    struct loan loan = loan_for(db, trace_id);
    g_autofree char *due =
        td_db_ask(db, "SELECT store.tables_due($1, $2, true)", TD_PARAMS(loan.id, project), err);
    if (!due || g_str_equal(due, NO_TABLES))
        return due != NULL;
    bool ok = begin_from_source(&loan, due, source, err) &&
              td_db_execute(db, forget_sql, TD_PARAMS(loan.id, project), err) &&
              evaluate_and_end(&loan, project, err);
    return td_db_end(db, ok, err);
}

bool td_detail_begin_trial(PGconn *db, int64_t trace_id, const GArray *definitions,
                           const struct td_detail_source *source, struct td_error *err)
{
    struct loan loan = loan_for(db, trace_id);
    g_autoptr(GString) specs = td_array_new();
    for (guint i = 0; i < definitions->len; i++)
        td_array_add_text(specs, td_str(g_array_index(definitions, struct td_definition, i).spec));
    g_autofree char *lacking =
        td_db_ask(db,
                  "SELECT CASE WHEN $3 OR NOT store.has_only_rollups($1)"
                  " THEN store.restorable_tables($1, store.tables_read($2)) ELSE '{}' END",
                  TD_PARAMS(loan.id, specs->str, TD_BOOL_PARAM(source->fetch)), err);
    return lacking &&
           (g_str_equal(lacking, NO_TABLES) ? td_db_begin(db, err)
                                            : begin_from_source(&loan, lacking, source, err));
}
