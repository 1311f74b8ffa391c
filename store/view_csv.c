#include "store/view_csv.h"

#include "store/array.h"
#include "store/detail.h"
#include "store/rows.h"

#include <inttypes.h>

struct td_view_csv {
    PGconn *db;
    PGresult *view; /* the row of view_sql */
    bool is_by_run;
    GArray *keys; /* of the runs, or else of the traces */
    GArray *traces;
};

/* COPY takes no parameters, so the server quotes each name, and from its own catalogue. Arrays
 * become JSON, and booleans whole words, which other programs can read. Text is always in quotes,
 * so that a reader which guesses the dialect from the first rows sees some. */
static const char view_sql[] =
    "SELECT relname, format('SELECT %s FROM tracedock.%I', string_agg(format("
    "   CASE typcategory WHEN 'A' THEN 'to_json(%1$I) AS %1$I' WHEN 'B' THEN '%1$I::text'"
    "   ELSE '%I' END, attname), ', ' ORDER BY attnum), relname),"
    "  coalesce(', FORCE_QUOTE (' || string_agg(quote_ident(attname), ', ')"
    "   FILTER (WHERE typcategory IN ('A', 'S', 'U')) || ')', ''),"
    "  bool_or(attname = 'trace_id')::integer, bool_or(attname = 'run_id')::integer"
    " FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid"
    " JOIN pg_type ON pg_type.oid = atttypid"
    " WHERE relnamespace = 'tracedock'::regnamespace AND relkind = 'v' AND relname = $1::text"
    " GROUP BY relname";
enum {
    NAME,
    QUERY,
    QUOTING,
    HAS_TRACE_ID,
    HAS_RUN_ID
};

/* Whatever the site's own settings are. */
static const char forms_sql[] = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';"
                                "SET LOCAL extra_float_digits = 1; SET LOCAL bytea_output = 'hex'";

static bool find_view(struct td_view_csv *csv, const char *view, bool is_of_build,
                      struct td_error *err)
{
    g_autofree char *name = g_utf8_make_valid(view, -1);
    csv->view = td_db_query(csv->db, view_sql, TD_PARAMS(name), err);
    if (!csv->view)
        return false;
    if (!PQntuples(csv->view))
        return td_fail(err, TD_E_USAGE, "schema tracedock has no view \"%s\"", name);
    bool has_trace_id = td_db_int(csv->view, 0, HAS_TRACE_ID);
    bool has_run_id = td_db_int(csv->view, 0, HAS_RUN_ID);
    if (!has_trace_id && !has_run_id)
        return td_fail(err, TD_E_USAGE,
                       "view %s has no trace_id or run_id, so it is not of a trace or a build",
                       name);
    csv->is_by_run = has_run_id && (is_of_build || !has_trace_id);
    return true;
}

static GArray *select_keys(const struct td_view_csv *csv, const GArray *files, bool is_of_build,
                           struct td_error *err)
{
    static const char distinct_sql[] =
        "SELECT DISTINCT id FROM unnest($1::bigint[]) AS id ORDER BY 1";
    static const char runs_of_trace_sql[] =
        "SELECT DISTINCT run_id FROM store.run_file WHERE trace_id = ANY ($1) ORDER BY 1";
    g_autoptr(GString) ids = td_array_new();
    for (guint i = 0; i < files->len; i++) {
        const struct td_run_trace *file = &g_array_index(files, struct td_run_trace, i);
        td_array_add_int(ids, csv->is_by_run && is_of_build ? file->run_id : file->trace_id);
    }
    const char *sql = csv->is_by_run && !is_of_build ? runs_of_trace_sql : distinct_sql;
    return td_db_select_ints(csv->db, sql, TD_PARAMS(ids->str), err);
}

static GArray *select_traces(const struct td_view_csv *csv, struct td_error *err)
{
    static const char of_runs_sql[] =
        "SELECT DISTINCT trace_id FROM store.run_trace WHERE run_id = ANY ($1) ORDER BY 1";
    static const char of_files_sql[] =
        "SELECT id FROM unnest($1::bigint[]) AS id WHERE NOT store.holds_results(id)";
    g_autoptr(GString) keys = td_array_of_ints(csv->keys);
    return td_db_select_ints(csv->db, csv->is_by_run ? of_runs_sql : of_files_sql,
                             TD_PARAMS(keys->str), err);
}

struct td_view_csv *td_view_csv_new(PGconn *db, const char *view, const GArray *files,
                                    struct td_error *err)
{
    g_autoptr(td_view_csv) csv = g_new0(struct td_view_csv, 1);
    csv->db = db;
    bool is_of_build = g_array_index(files, struct td_run_trace, 0).run_id != 0;
    if (!find_view(csv, view, is_of_build, err))
        return NULL;
    csv->keys = select_keys(csv, files, is_of_build, err);
    csv->traces = csv->keys ? select_traces(csv, err) : NULL;
    return csv->traces ? g_steal_pointer(&csv) : NULL;
}

const GArray *td_view_csv_traces(const struct td_view_csv *csv)
{
    return csv->traces;
}

static bool check_detail(const struct td_view_csv *csv, struct td_error *err)
{
    for (guint i = 0; i < csv->traces->len; i++)
        if (!td_detail_check(csv->db, g_array_index(csv->traces, int64_t, i),
                             PQgetvalue(csv->view, 0, NAME), err))
            return false;
    return true;
}

/* A reload gives a trace another id, and the old one would have no rows. */
static bool check_presence(const struct td_view_csv *csv, struct td_error *err)
{
    static const char sql[] = "SELECT unnest($1::bigint[]) EXCEPT SELECT trace_id FROM store.trace"
                              " WHERE trace_id = ANY ($1)";
    g_autoptr(GString) ids = td_array_of_ints(csv->traces);
    g_autoptr(PGresult) gone = td_db_query(csv->db, sql, TD_PARAMS(ids->str), err);
    if (!gone)
        return false;
    return !PQntuples(gone) ||
           td_fail(err, TD_E_NOT_FOUND, "trace %s was reloaded or deleted meanwhile; try again",
                   PQgetvalue(gone, 0, 0));
}

/* Retention drops nothing under a transaction that has read the traces, so the checks last. */
bool td_view_csv_begin(const struct td_view_csv *csv, struct td_error *err)
{
    return td_db_begin_reading(csv->db, err) && td_db_run(csv->db, forms_sql, err) &&
           check_presence(csv, err) && check_detail(csv, err);
}

static bool copy_rows(const struct td_view_csv *csv, const char *condition, const char *options,
                      FILE *out, struct td_error *err)
{
    g_autofree char *sql = g_strdup_printf("COPY (%s WHERE %s) TO STDOUT (FORMAT csv%s)",
                                           PQgetvalue(csv->view, 0, QUERY), condition, options);
    g_autoptr(PGresult) start = PQexec(csv->db, sql);
    if (PQresultStatus(start) != PGRES_COPY_OUT)
        return td_db_fail(csv->db, start, err);
    char *row;
    for (int size; (size = PQgetCopyData(csv->db, &row, 0)) > 0; PQfreemem(row))
        fwrite(row, 1, (size_t)size, out);
    g_autoptr(PGresult) end = PQgetResult(csv->db);
    return td_db_check_result(csv->db, end, err);
}

bool td_view_csv_write(const struct td_view_csv *csv, FILE *out, struct td_error *err)
{
    if (!copy_rows(csv, "false", ", HEADER", out, err))
        return false;
    for (guint i = 0; i < csv->keys->len && !ferror(out); i++) {
        g_autofree char *condition =
            g_strdup_printf("%s = %" PRId64, csv->is_by_run ? "run_id" : "trace_id",
                            g_array_index(csv->keys, int64_t, i));
        if (!copy_rows(csv, condition, PQgetvalue(csv->view, 0, QUOTING), out, err))
            return false;
    }
    return td_db_commit(csv->db, err);
}

void td_view_csv_free(struct td_view_csv *csv)
{
    PQclear(csv->view);
    g_clear_pointer(&csv->keys, g_array_unref);
    g_clear_pointer(&csv->traces, g_array_unref);
    g_free(csv);
}
