#include "store/migrate.h"

#include "cli/output.h"

enum td_exit td_command_migrate(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(GPtrArray) applied = g_ptr_array_new();
    if (!td_migrate(settings->database_url, applied, &err))
        return td_report_error(settings, NULL, &err);

    if (settings->json) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        cJSON *names = cJSON_AddArrayToObject(json, "applied");
        for (size_t i = 0; i < applied->len; i++)
            cJSON_AddItemToArray(names, cJSON_CreateString(applied->pdata[i]));
        td_print_json(json);
    } else {
        td_print_line("The schema is up to date; migrations applied now: %u.", applied->len);
    }
    return TD_EXIT_DONE;
}
