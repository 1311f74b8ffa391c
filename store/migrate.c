#include "store/migrate.h"

#include "schema/migrations.h"

#include <string.h>

static const char begin_sql[] =
    "BEGIN ISOLATION LEVEL READ COMMITTED;"
    "SET LOCAL lock_timeout = '5min';"
    "SELECT pg_advisory_xact_lock(hashtext('tracedock migrate'));"
    /* Readers queue behind a waiting ALTER, so that wait must be short. */
    "SET LOCAL lock_timeout = '10s';"
    "CREATE SCHEMA IF NOT EXISTS store;"
    "CREATE TABLE IF NOT EXISTS store.migration"
    " (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())";

/* Waits for the loads in flight, and holds back new ones until they can see the new schema. */
static const char pause_loads_sql[] = "SET LOCAL lock_timeout = '5min';"
                                      "LOCK TABLE store.migration IN EXCLUSIVE MODE;"
                                      "SET LOCAL lock_timeout = '10s'";

static bool is_known(const char *name)
{
    for (const struct td_migration *migration = td_migrations; migration->name; migration++)
        if (strcmp(migration->name, name) == 0)
            return true;
    return false;
}

static bool is_applied(const PGresult *applied, const char *name)
{
    for (int row = 0; row < PQntuples(applied); row++)
        if (strcmp(PQgetvalue(applied, row, 0), name) == 0)
            return true;
    return false;
}

static PGresult *read_applied(PGconn *db, struct td_error *err)
{
    g_autoptr(PGresult) applied = td_db_query(db, "SELECT name FROM store.migration", 0, NULL, err);
    if (!applied && err->code == TD_E_SCHEMA_MISMATCH)
        td_fail(err, err->code, "database %s has no tracedock schema; run `tracedock migrate`",
                PQdb(db));
    for (int row = 0; row < PQntuples(applied); row++) {
        if (!is_known(PQgetvalue(applied, row, 0))) {
            td_fail(err, TD_E_SCHEMA_MISMATCH,
                    "the schema has migration %s, which this program does not know; upgrade it",
                    PQgetvalue(applied, row, 0));
            return NULL;
        }
    }
    return g_steal_pointer(&applied);
}

bool td_check_schema(PGconn *db, struct td_error *err)
{
    g_autoptr(PGresult) applied = read_applied(db, err);
    if (!applied)
        return false;
    for (const struct td_migration *migration = td_migrations; migration->name; migration++)
        if (!is_applied(applied, migration->name))
            return td_fail(err, TD_E_SCHEMA_MISMATCH,
                           "the schema lacks migration %s; run `tracedock migrate`",
                           migration->name);
    return true;
}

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

static bool apply(PGconn *db, const struct td_migration *migration, struct td_error *err)
{
    if (!td_db_run(db, migration->sql, err))
        return td_fail_within(err, "migration %s", migration->name);
    g_autoptr(PGresult) recorded =
        td_db_query(db, "INSERT INTO store.migration VALUES ($1)", TD_PARAMS(migration->name), err);
    return recorded != NULL;
}

bool td_migrate(const char *url, GPtrArray *applied, struct td_error *err)
{
    g_autoptr(PGconn) db = td_db_connect(url, err);
    if (!db || !check_server(db, err) || !td_db_run(db, begin_sql, err))
        return false;
    g_autoptr(PGresult) before = read_applied(db, err);
    if (!before)
        return false;
    for (const struct td_migration *migration = td_migrations; migration->name; migration++) {
        if (is_applied(before, migration->name))
            continue;
        if (!td_db_run(db, pause_loads_sql, err) || !apply(db, migration, err))
            return false;
        g_ptr_array_add(applied, (char *)migration->name);
    }
    return td_db_commit(db, err) && td_db_run(db, "SELECT store.prepare_days()", err);
}
