#include "store/db.h"

#include <inttypes.h>
#include <string.h>

/* By SQLSTATE or its class; the first match decides. All else is an outage. */
static const struct {
    const char *prefix;
    enum td_code code;
} sqlstates[] = {
    {"23514", TD_E_DB_MISCONFIGURED}, /* no partition for the row */
    {"22", TD_E_DB_REFUSED},          /* data exception */
    {"23", TD_E_DB_REFUSED},          /* constraint violation */
    {"54", TD_E_DB_REFUSED},          /* a limit of PostgreSQL's */
    {"42501", TD_E_DB_MISCONFIGURED}, /* no permission */
    {"42", TD_E_SCHEMA_MISMATCH},     /* no such table, column or function */
    {"3F", TD_E_SCHEMA_MISMATCH},     /* no such schema */
    {"0A", TD_E_DB_MISCONFIGURED},    /* not supported, such as lz4 */
};

static enum td_code classify(const char *sqlstate)
{
    for (size_t i = 0; sqlstate && i < G_N_ELEMENTS(sqlstates); i++)
        if (g_str_has_prefix(sqlstate, sqlstates[i].prefix))
            return sqlstates[i].code;
    return TD_E_DB_UNAVAILABLE;
}

bool td_db_fail(PGconn *db, const PGresult *result, struct td_error *err)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (sqlstate)
        return td_fail(err, classify(sqlstate), "PostgreSQL: %s (SQLSTATE %s)",
                       PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), sqlstate);
    const char *message = PQerrorMessage(db);
    return td_fail(err, TD_E_DB_UNAVAILABLE, "PostgreSQL: %.*s", (int)strcspn(message, "\n"),
                   message);
}

bool td_db_is_shared_trouble(const struct td_error *err)
{
    static const char *const prefixes[] = {
        "25006",          /* read-only */
        "40",    "55P03", /* a deadlock, or another session's lock */
        "53100", "58",    /* the server's disk */
        "57P02", "57P03", /* the server has crashed, or is starting */
        "XX001", "XX002", /* its files are damaged */
    };
    static const char mark[] = "(SQLSTATE ";
    const char *found = g_strrstr(err->message, mark);
    for (size_t i = 0; found && i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(found + strlen(mark), prefixes[i]))
            return true;
    return false;
}

bool td_db_is_lost(const PGconn *db)
{
    return PQstatus(db) != CONNECTION_OK;
}

/* libpq's own complaints quote the URL. And an unescaped @ or / in a password moves part of it
 * into the host, port or database, which connection errors quote. */
static bool check_url(const char *url, struct td_error *err)
{
    static const char *const quoted[] = {"host", "port", "dbname", NULL};
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool valid = options != NULL;
    for (const PQconninfoOption *option = options; valid && option->keyword; option++)
        valid =
            !(option->val && g_strv_contains(quoted, option->keyword) && strchr(option->val, '@'));
    PQconninfoFree(options);
    return valid || td_fail(err, TD_E_USAGE,
                            "--database-url is not like postgresql://user:password@host:port/name; "
                            "in a password, write @ as %%40, / as %%2F and %% as %%25");
}

static void append_option(GString *options, const char *keyword, const char *value)
{
    g_autoptr(GString) escaped = g_string_new(value);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "'", "\\'", 0);
    g_string_append_printf(options, "%s='%s' ", keyword, escaped->str);
}

/* The URL as keywords and values, after `defaults`: the last of a keyword counts. */
static GString *options_of(const char *defaults, const char *url, struct td_error *err)
{
    if (!check_url(url, err))
        return NULL;
    GString *result = g_string_new(defaults);
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val)
            append_option(result, option->keyword, option->val);
    PQconninfoFree(options);
    return result;
}

char *td_db_url_with_password(const char *url, const char *password, struct td_error *err)
{
    GString *options = options_of("", url, err);
    if (!options)
        return NULL;
    append_option(options, "password", password);
    return g_string_free(options, false);
}

char *td_db_impatient_url(const char *url, struct td_error *err)
{
    GString *options =
        options_of("tcp_user_timeout=5000 keepalives_idle=2 keepalives_interval=1 ", url, err);
    return options ? g_string_free(options, false) : NULL;
}

static struct td_logger warning_log;

void td_db_log_warnings(struct td_logger logger)
{
    warning_log = logger;
}

/* Lesser notices only tell of such things as "IF NOT EXISTS" skipping a step. */
static void on_notice(void *context G_GNUC_UNUSED, const PGresult *notice)
{
    if (g_strcmp0(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "WARNING") == 0)
        td_log(&warning_log, TD_LOG_WARNING, "PostgreSQL: %s",
               PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

/* With NULL for `target`, libpq takes the first host that answers. */
static PGconn *connect_to(const char *url, const char *target, struct td_error *err)
{
    /* What comes before the URL is a default that it can override. */
    const char *const settings[][2] = {
        {"connect_timeout", "10"},
        {"tcp_user_timeout", "120000"},
        {"keepalives_idle", "30"},
        {"keepalives_interval", "10"},
        {"fallback_application_name", "tracedock"},
        {"target_session_attrs", target},
        {"dbname", url},
        {"client_encoding", "UTF8"},
    };
    const char *keys[G_N_ELEMENTS(settings) + 1] = {0}, *values[G_N_ELEMENTS(settings) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        keys[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    if (!check_url(url, err))
        return NULL;

    g_autoptr(PGconn) db = PQconnectdbParams(keys, values, true);
    if (PQstatus(db) != CONNECTION_OK) {
        td_db_fail(db, NULL, err);
        return NULL;
    }
    PQsetNoticeReceiver(db, on_notice, NULL);
    return g_steal_pointer(&db);
}

static bool says_read_only(const PGconn *db)
{
    return g_strcmp0(PQparameterStatus(db, "in_hot_standby"), "on") == 0 ||
           g_strcmp0(PQparameterStatus(db, "default_transaction_read_only"), "on") == 0;
}

/* In the environment or a service file. A URL overrides our default by itself. */
static bool user_chose_target(PGconn *db)
{
    bool chose = g_getenv("PGTARGETSESSIONATTRS") != NULL;
    PQconninfoOption *options = PQconninfo(db);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (g_str_equal(option->keyword, "target_session_attrs"))
            chose |= g_strcmp0(option->val, "any") != 0;
    PQconninfoFree(options);
    return chose;
}

/* libpq has prefer-standby, but no prefer-primary. */
PGconn *td_db_connect(const char *url, struct td_error *err)
{
    g_autoptr(PGconn) first = connect_to(url, NULL, err);
    struct td_error ignored;
    PGconn *writable = first && says_read_only(first) && !user_chose_target(first)
                           ? connect_to(url, "read-write", &ignored)
                           : NULL;
    return writable ? writable : g_steal_pointer(&first);
}

bool td_db_check_writable(const char *answer, struct td_error *err)
{
    return g_str_equal(answer, "off") ||
           td_fail(err, TD_E_DB_UNAVAILABLE, "PostgreSQL is read-only, as a standby is");
}

const char *td_db_digits(char room[static TD_DIGITS_SIZE], int64_t number)
{
    g_snprintf(room, TD_DIGITS_SIZE, "%" PRId64, number);
    return room;
}

bool td_db_check_result(PGconn *db, const PGresult *result, struct td_error *err)
{
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || td_db_fail(db, result, err);
}

bool td_db_run(PGconn *db, const char *sql, struct td_error *err)
{
    g_autoptr(PGresult) result = PQexec(db, sql);
    return td_db_check_result(db, result, err);
}

PGresult *td_db_query(PGconn *db, const char *sql, int count, const char *const *params,
                      struct td_error *err)
{
    g_autoptr(PGresult) result = PQexecParams(db, sql, count, NULL, params, NULL, NULL, 0);
    return td_db_check_result(db, result, err) ? g_steal_pointer(&result) : NULL;
}

char *td_db_ask(PGconn *db, const char *sql, int count, const char *const *params,
                struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query(db, sql, count, params, err);
    return result ? g_strdup(PQgetvalue(result, 0, 0)) : NULL;
}

bool td_db_ask_int(PGconn *db, const char *sql, int count, const char *const *params,
                   int64_t *answer, struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query(db, sql, count, params, err);
    *answer = result ? td_db_int(result, 0, 0) : 0;
    return result != NULL;
}

bool td_db_execute(PGconn *db, const char *sql, int count, const char *const *params,
                   struct td_error *err)
{
    g_autoptr(PGresult) result = td_db_query(db, sql, count, params, err);
    return result != NULL;
}

static bool take_rows(PGconn *db, void (*use)(void *context, const PGresult *row), void *context,
                      struct td_error *err)
{
    PQsetSingleRowMode(db);
    bool ok = true;
    for (PGresult *row; (row = PQgetResult(db)); PQclear(row))
        if (PQresultStatus(row) == PGRES_SINGLE_TUPLE)
            use(context, row);
        else if (ok && PQresultStatus(row) != PGRES_TUPLES_OK)
            ok = td_db_fail(db, row, err);
    return ok;
}

bool td_db_each_row(PGconn *db, const char *sql, int count, const char *const *params,
                    void (*use)(void *context, const PGresult *row), void *context,
                    struct td_error *err)
{
    return PQsendQueryParams(db, sql, count, NULL, params, NULL, NULL, 0)
               ? take_rows(db, use, context, err)
               : td_db_fail(db, NULL, err);
}

bool td_db_each_binary_row(PGconn *db, const char *sql, int count, const char *const *params,
                           void (*use)(void *context, const PGresult *row), void *context,
                           struct td_error *err)
{
    return PQsendQueryParams(db, sql, count, NULL, params, NULL, NULL, 1)
               ? take_rows(db, use, context, err)
               : td_db_fail(db, NULL, err);
}

int64_t td_db_int(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(result, row, column), NULL, 10);
}

struct td_bytes td_db_bytes(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? TD_NO_BYTES : td_str(PQgetvalue(result, row, column));
}

/* A site's limits are meant for queries. Work that is simply large would fail at each try. */
static const char *lift_timeouts_sql(const PGconn *db)
{
    return PQserverVersion(db) >= 170000
               ? "SELECT set_config(name, '0', true) FROM unnest('{statement_timeout,"
                 "idle_in_transaction_session_timeout,transaction_timeout}'::text[]) AS name"
               : "SELECT set_config(name, '0', true) FROM unnest('{statement_timeout,"
                 "idle_in_transaction_session_timeout}'::text[]) AS name";
}

/* A pipeline is one transaction that is sent whole, so a client that freezes holds no lock. */
PGresult *td_db_query_untimed(PGconn *db, const char *sql, int count, const char *const *params,
                              struct td_error *err)
{
    if (!PQenterPipelineMode(db) ||
        !PQsendQueryParams(db, lift_timeouts_sql(db), 0, NULL, NULL, NULL, NULL, 0) ||
        !PQsendQueryParams(db, sql, count, NULL, params, NULL, NULL, 0) || !PQpipelineSync(db)) {
        td_db_fail(db, NULL, err);
        return NULL;
    }
    g_autoptr(PGresult) last = NULL;
    bool ok = true;
    while (PQstatus(db) == CONNECTION_OK) {
        g_autoptr(PGresult) result = PQgetResult(db);
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQexitPipelineMode(db);
            return ok ? g_steal_pointer(&last) : NULL;
        }
        if (result && ok) {
            ok = td_db_check_result(db, result, err);
            PQclear(last);
            last = g_steal_pointer(&result);
        }
    }
    if (ok)
        td_db_fail(db, NULL, err);
    return NULL;
}

bool td_db_begin(PGconn *db, struct td_error *err)
{
    g_autofree char *sql =
        g_strconcat("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s';",
                    lift_timeouts_sql(db), NULL);
    return td_db_run(db, sql, err);
}

bool td_db_begin_reading(PGconn *db, struct td_error *err)
{
    /* Compiling our queries, as their estimates invite, would take longer than running them. */
    return td_db_run(db, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off",
                     err);
}

bool td_db_commit(PGconn *db, struct td_error *err)
{
    g_autoptr(PGresult) result = PQexec(db, "COMMIT");
    if (!td_db_check_result(db, result, err))
        return false;
    /* Committing a failed transaction succeeds too; only the tag tells. */
    return strcmp(PQcmdStatus(result), "COMMIT") == 0 ||
           td_fail(err, TD_E_DB_UNAVAILABLE, "PostgreSQL rolled the transaction back");
}

void td_db_rollback(PGconn *db)
{
    if (PQstatus(db) == CONNECTION_OK && PQtransactionStatus(db) != PQTRANS_IDLE)
        PQclear(PQexec(db, "ROLLBACK"));
}

bool td_db_end(PGconn *db, bool ok, struct td_error *err)
{
    ok = ok && td_db_commit(db, err);
    td_db_rollback(db);
    return ok;
}
