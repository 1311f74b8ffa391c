#include "store/migrate.h"

enum {
    PATIENCE_S = 300, /* for tables and views that others are using */
    LONGEST_PAUSE_MS = 2000,
};

static const char begin_sql[] = "SET LOCAL lock_timeout = '5min';"
                                "SELECT pg_advisory_xact_lock(hashtext('tracedock migrate'));"
                                /* So that the catalogue gives every name with its schema. */
                                "SET LOCAL search_path = pg_catalog, pg_temp;"
                                "SET LOCAL jit = off";

static const char has_table_sql[] =
    "SELECT FROM pg_tables WHERE schemaname = 'store' AND tablename = $1";

static const char keep_draft_sql[] =
    "INSERT INTO store_upgrade.wanted"
    " SELECT * FROM json_populate_recordset(NULL::store_upgrade.wanted, $1)";

struct upgrade {
    PGconn *db;
    const struct td_schema *schema;
    GPtrArray *pending; /* migrations */
    bool is_fresh;      /* so it holds no data to migrate */
    bool was_blocked;   /* the last statement gave up waiting for a lock */
};

static bool check_server(PGconn *db, struct td_error *err)
{
    const char *encoding = PQparameterStatus(db, "server_encoding");
    if (PQserverVersion(db) < 140000)
        return td_fail(err, TD_E_DB_MISCONFIGURED, "PostgreSQL 14 or later is needed");
    if (g_strcmp0(encoding, "UTF8") != 0 && g_strcmp0(encoding, "SQL_ASCII") != 0)
        return td_fail(err, TD_E_DB_MISCONFIGURED,
                       "the database's encoding, %s, cannot hold every name; create it as UTF8",
                       encoding);
    return true;
}

static bool has_table(PGconn *db, const char *name, bool *found, struct td_error *err)
{
    g_autoptr(PGresult) rows = td_db_query(db, has_table_sql, TD_PARAMS(name), err);
    *found = PQntuples(rows) > 0;
    return rows != NULL;
}

static bool find_age(struct upgrade *upgrade, enum td_schema_age *age, struct td_error *err)
{
    bool has_version, has_migrations;
    if (!has_table(upgrade->db, "schema_version", &has_version, err) ||
        !has_table(upgrade->db, "migration", &has_migrations, err))
        return false;
    if (has_version)
        return td_compare_schema(upgrade->db, upgrade->schema, age, upgrade->pending, err);

    /* It is empty, or format 1, which came before all our migrations. */
    *age = TD_SCHEMA_OLDER;
    upgrade->is_fresh = !has_migrations;
    for (const struct td_sql_file *file = upgrade->schema->migrations; file->name; file++)
        g_ptr_array_add(upgrade->pending, (void *)file);
    return true;
}

static bool run(struct upgrade *upgrade, const char *sql, struct td_error *err)
{
    g_autoptr(PGresult) result = PQexec(upgrade->db, sql);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    upgrade->was_blocked = g_strcmp0(sqlstate, "55P03") == 0; /* lock_not_available */
    return td_db_check_result(upgrade->db, result, err);
}

static bool apply_definitions(struct upgrade *upgrade, struct td_error *err)
{
    for (const struct td_sql_file *file = upgrade->schema->definitions; file->name; file++)
        if (!run(upgrade, file->sql, err))
            return td_fail_within(err, "definitions %s", file->name);
    return true;
}

enum phase {
    BEFORE_DEFINITIONS,
    AFTER_DEFINITIONS
};

static enum phase phase_of(const struct td_sql_file *migration)
{
    return g_str_has_suffix(migration->name, ".after") ? AFTER_DEFINITIONS : BEFORE_DEFINITIONS;
}

static bool apply_migrations(struct upgrade *upgrade, enum phase phase, struct td_error *err)
{
    for (guint i = 0; !upgrade->is_fresh && i < upgrade->pending->len; i++) {
        const struct td_sql_file *migration = upgrade->pending->pdata[i];
        if (phase_of(migration) == phase && !run(upgrade, migration->sql, err))
            return td_fail_within(err, "migration %s", migration->name);
    }
    return true;
}

/* Learns what a fresh database would hold. The list passes through us to outlive the rollback. */
static bool draft(struct upgrade *upgrade, struct td_error *err)
{
    if (!run(upgrade, "SAVEPOINT draft; CALL store_upgrade.begin_draft()", err) ||
        !apply_definitions(upgrade, err))
        return false;
    g_autofree char *objects =
        td_db_ask(upgrade->db, "SELECT json_agg(object) FROM store_upgrade.object", 0, NULL, err);
    return objects && run(upgrade, "ROLLBACK TO draft", err) &&
           td_db_execute(upgrade->db, keep_draft_sql, TD_PARAMS(objects), err);
}

static bool try_changes(struct upgrade *upgrade, struct td_error *err)
{
    /* Others queue behind a lock that we wait for, so any further wait is short. */
    return run(upgrade,
               "CALL store_upgrade.pause_loads(); CALL store_upgrade.lock_relations();"
               "SET LOCAL lock_timeout = '100ms'",
               err) &&
           apply_migrations(upgrade, BEFORE_DEFINITIONS, err) &&
           run(upgrade, "CALL store_upgrade.before_definitions()", err) &&
           apply_definitions(upgrade, err) &&
           run(upgrade, "CALL store_upgrade.after_definitions()", err) &&
           apply_migrations(upgrade, AFTER_DEFINITIONS, err) &&
           run(upgrade, "CALL store_upgrade.record_objects(); SET LOCAL lock_timeout = '10s'", err);
}

/* Where another session is in the way, this side gives up its locks and tries again. */
static bool make_changes(struct upgrade *upgrade, struct td_error *err)
{
    int64_t deadline = g_get_monotonic_time() + PATIENCE_S * G_TIME_SPAN_SECOND;
    if (!run(upgrade, "SAVEPOINT changes", err))
        return false;
    while (!try_changes(upgrade, err)) {
        if (!upgrade->was_blocked)
            return false;
        if (g_get_monotonic_time() >= deadline)
            return td_fail_within(err, "nothing was changed, after waiting %d s", PATIENCE_S);
        if (!run(upgrade, "ROLLBACK TO changes", err))
            return false;
        /* At random, so as not to keep step with a dashboard's refresh. */
        g_usleep((gulong)g_random_int_range(0, LONGEST_PAUSE_MS) * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

static bool upgrade_schema(struct upgrade *upgrade, struct td_error *err)
{
    return run(upgrade, td_upgrade_steps->sql, err) && draft(upgrade, err) &&
           make_changes(upgrade, err) &&
           td_record_schema(upgrade->db, upgrade->schema, upgrade->pending, err) &&
           run(upgrade, "CALL store_upgrade.remove_steps(); CALL store.grant_roles()", err);
}

/* A transaction for each day, since a year's partitions would take more locks than there are. */
static bool make_partitions(PGconn *db, struct td_error *err)
{
    g_autoptr(PGresult) today =
        td_db_query_untimed(db, "SELECT store.prepare_days()", 0, NULL, err);
    if (!today)
        return false;
    g_autoptr(PGresult) days = td_db_query(
        db, "SELECT day FROM store.day WHERE NOT store.day_is_ready(day) ORDER BY day DESC", 0,
        NULL, err);
    for (int row = 0; row < PQntuples(days); row++) {
        g_autoptr(PGresult) done = td_db_query_untimed(db, "CALL store.complete_day($1)",
                                                       TD_PARAMS(PQgetvalue(days, row, 0)), err);
        if (!done)
            return false;
    }
    return days != NULL;
}

bool td_migrate(PGconn *db, const struct td_schema *schema, enum td_schema_age *found,
                GPtrArray *applied, struct td_error *err)
{
    struct upgrade upgrade = {.db = db, .schema = schema, .pending = applied};
    return check_server(db, err) && td_db_begin(db, err) && td_db_run(db, begin_sql, err) &&
           find_age(&upgrade, found, err) &&
           (*found != TD_SCHEMA_OLDER || upgrade_schema(&upgrade, err)) &&
           (*found != TD_SCHEMA_SAME || td_db_run(db, "CALL store.check_roles()", err)) &&
           td_db_commit(db, err) && make_partitions(db, err);
}
