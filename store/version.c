#include "store/version.h"

/* One statement, so that it sees one state even while `migrate` commits. A row per migration. */
static const char state_sql[] =
    "SELECT version, oldest_program, latest.checksum = $1,"
    " EXISTS (SELECT FROM store.schema_version WHERE checksum = $1), name, migration.checksum"
    " FROM (SELECT * FROM store.schema_version ORDER BY place DESC LIMIT 1) AS latest"
    " LEFT JOIN store.migration ON true";
enum {
    VERSION,
    OLDEST_PROGRAM,
    HAS_OURS,
    ONCE_HAD_OURS,
    MIGRATION,
    MIGRATION_CHECKSUM
};

static const char record_sql[] =
    "INSERT INTO store.schema_version (place, version, oldest_program, checksum)"
    " SELECT coalesce(max(place), 0) + 1, $1, $2, $3 FROM store.schema_version";

static void list_files(GString *list, const struct td_sql_file *files)
{
    for (; files->name; files++)
        g_string_append_printf(list, "%s %s\n", files->name, files->sha256);
}

static char *checksum_of(const struct td_schema *schema)
{
    g_autoptr(GString) list = g_string_new(NULL);
    g_string_printf(list, "%d %d\n", schema->version, schema->oldest_program);
    list_files(list, schema->definitions);
    list_files(list, schema->migrations);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, list->str, -1);
}

static bool is_true(const PGresult *state, int column)
{
    return *PQgetvalue(state, 0, column) == 't';
}

/* Builds between two releases share a version. Among those, a schema that this database has moved
 * on from is the older one, and a schema that it has never had is the newer one. */
static enum td_schema_age age_of(const PGresult *state, const struct td_schema *schema)
{
    int64_t version = td_db_int(state, 0, VERSION);
    if (version != schema->version)
        return version < schema->version ? TD_SCHEMA_OLDER : TD_SCHEMA_NEWER;
    if (is_true(state, HAS_OURS))
        return TD_SCHEMA_SAME;
    return is_true(state, ONCE_HAD_OURS) ? TD_SCHEMA_NEWER : TD_SCHEMA_OLDER;
}

/* NULL if the database has not had that migration. */
static const char *applied_checksum(const PGresult *state, const char *name)
{
    for (int row = 0; row < PQntuples(state); row++)
        if (g_str_equal(PQgetvalue(state, row, MIGRATION), name))
            return PQgetvalue(state, row, MIGRATION_CHECKSUM);
    return NULL;
}

static bool find_pending(const PGresult *state, const struct td_schema *schema,
                         enum td_schema_age age, GPtrArray *pending, struct td_error *err)
{
    for (const struct td_sql_file *migration = schema->migrations; migration->name; migration++) {
        const char *checksum = applied_checksum(state, migration->name);
        if (checksum && !g_str_equal(checksum, migration->sha256))
            return td_fail(err, TD_E_SCHEMA_MISMATCH,
                           "migration %s was changed after this database had it", migration->name);
        if (!checksum && age != TD_SCHEMA_OLDER)
            return td_fail(err, TD_E_SCHEMA_MISMATCH,
                           "the schema lacks migration %s, though its version includes it",
                           migration->name);
        if (!checksum)
            g_ptr_array_add(pending, (void *)migration);
    }
    return true;
}

static bool knows_all_applied(const PGresult *state, const struct td_schema *schema,
                              struct td_error *err)
{
    for (int row = 0; row < PQntuples(state) && !PQgetisnull(state, row, MIGRATION); row++) {
        const char *name = PQgetvalue(state, row, MIGRATION);
        const struct td_sql_file *known = schema->migrations;
        while (known->name && !g_str_equal(known->name, name))
            known++;
        if (!known->name)
            return td_fail(
                err, TD_E_SCHEMA_MISMATCH,
                "the schema has migration %s, which this program does not know; upgrade it", name);
    }
    return true;
}

bool td_compare_schema(PGconn *db, const struct td_schema *schema, enum td_schema_age *age,
                       GPtrArray *pending, struct td_error *err)
{
    g_autofree char *checksum = checksum_of(schema);
    g_autoptr(PGresult) state = td_db_query(db, state_sql, TD_PARAMS(checksum), err);
    if (!state && err->code != TD_E_SCHEMA_MISMATCH)
        return false;
    if (!state || !PQntuples(state))
        return td_fail(
            err, TD_E_SCHEMA_MISMATCH,
            "database %s has no tracedock schema, or format 1's; run `tracedock migrate`",
            PQdb(db));
    if (td_db_int(state, 0, OLDEST_PROGRAM) > schema->version)
        return td_fail(err, TD_E_SCHEMA_MISMATCH,
                       "the schema needs a program of schema version %s or later, and this one has "
                       "version %d; upgrade it",
                       PQgetvalue(state, 0, OLDEST_PROGRAM), schema->version);
    *age = age_of(state, schema);
    return find_pending(state, schema, *age, pending, err) &&
           (*age == TD_SCHEMA_NEWER || knows_all_applied(state, schema, err));
}

bool td_record_schema(PGconn *db, const struct td_schema *schema, const GPtrArray *pending,
                      struct td_error *err)
{
    for (guint i = 0; i < pending->len; i++) {
        const struct td_sql_file *migration = pending->pdata[i];
        if (!td_db_execute(db, "INSERT INTO store.migration (name, checksum) VALUES ($1, $2)",
                           TD_PARAMS(migration->name, migration->sha256), err))
            return false;
    }
    g_autofree char *checksum = checksum_of(schema);
    return td_db_execute(
        db, record_sql,
        TD_PARAMS(TD_INT_PARAM(schema->version), TD_INT_PARAM(schema->oldest_program), checksum),
        err);
}

bool td_check_schema(PGconn *db, struct td_error *err)
{
    enum td_schema_age age = TD_SCHEMA_OLDER;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    return td_compare_schema(db, &td_own_schema, &age, pending, err) &&
           (age != TD_SCHEMA_OLDER ||
            td_fail(err, TD_E_SCHEMA_MISMATCH,
                    "the schema is older than this program's; run `tracedock migrate`"));
}

bool td_recheck_schema(PGconn *db, char **stamp, struct td_error *err)
{
    /* Read first, so that a migration between the two statements is checked the next time. */
    g_autoptr(PGresult) latest = td_db_query(
        db, "SELECT schema_version FROM store.schema_version ORDER BY place DESC LIMIT 1", 0, NULL,
        err);
    if (!latest && err->code != TD_E_SCHEMA_MISMATCH)
        return false;
    const char *now = latest && PQntuples(latest) ? PQgetvalue(latest, 0, 0) : NULL;
    if (now && g_strcmp0(now, *stamp) == 0)
        return true;
    if (!td_check_schema(db, err))
        return false;
    g_free(*stamp);
    *stamp = g_strdup(now);
    return true;
}

PGconn *td_db_open(const char *url, struct td_error *err)
{
    g_autoptr(PGconn) db = td_db_connect(url, err);
    return db && td_check_schema(db, err) ? g_steal_pointer(&db) : NULL;
}
