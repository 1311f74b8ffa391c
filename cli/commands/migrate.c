#include "store/migrate.h"

#include "cli/output.h"
#include "store/public_url.h"
#include "store/tables.h"

static void print_json(enum td_schema_age found, const GPtrArray *applied)
{
    static const char *const ages[] = {
        [TD_SCHEMA_OLDER] = "older", [TD_SCHEMA_SAME] = "same", [TD_SCHEMA_NEWER] = "newer"};
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *names = cJSON_AddArrayToObject(json, "applied");
    for (size_t i = 0; i < applied->len; i++) {
        const struct td_sql_file *migration = applied->pdata[i];
        cJSON_AddItemToArray(names, cJSON_CreateString(migration->name));
    }
    cJSON_AddStringToObject(json, "found", ages[found]);
    cJSON_AddNumberToObject(json, "schema_version", td_own_schema.version);
    td_print_json(json);
}

static void print_text(enum td_schema_age found, const GPtrArray *applied)
{
    if (found == TD_SCHEMA_OLDER)
        td_print_line("Applied the definitions of schema version %d.", td_own_schema.version);
    if (found == TD_SCHEMA_NEWER)
        td_print_line("The schema is newer than this program's, which can use it as it is.");
    td_print_line("The schema is up to date; migrations applied now: %u.", applied->len);
}

/* Without the setting the links go, so that none outlives its server. */
static bool set_links(PGconn *db, const struct td_settings *settings, struct td_error *err)
{
    bool had_links;
    if (!td_store_public_url(db, settings->public_url, &had_links, err))
        return false;
    if (had_links && !settings->public_url && !settings->json)
        td_print_line("Dashboards no longer link to the server, since --public-url is not set.");
    return true;
}

enum td_exit td_command_migrate(const struct td_settings *settings)
{
    struct td_error err;
    enum td_schema_age found;
    g_autoptr(GPtrArray) applied = g_ptr_array_new();
    g_autoptr(PGconn) db = td_db_connect(settings->database_url, &err);
    if (!db || !td_migrate(db, &td_own_schema, &found, applied, &err) || !td_check_tables(db, &err))
        return td_report_error(settings, NULL, &err);
    if (found != TD_SCHEMA_NEWER && !set_links(db, settings, &err))
        return td_report_error(settings, NULL, &err);
    (settings->json ? print_json : print_text)(found, applied);
    return TD_EXIT_DONE;
}
