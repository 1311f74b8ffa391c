#include "cli/choice.h"
#include "cli/output.h"

enum td_exit td_command_status(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    g_autoptr(cJSON) uploads = td_find_uploads(settings, store, settings->limit, &err);
    if (!uploads)
        return td_report_error(settings, NULL, &err);
    if (!uploads->child && !settings->json)
        td_print_line("No uploads yet.");
    cJSON *upload = NULL;
    cJSON_ArrayForEach(upload, uploads) {
        if (!cJSON_IsTrue(cJSON_GetObjectItem(upload, "expired")))
            td_outcome_add_url(upload, settings->public_url);
        if (settings->json)
            td_print_json(upload);
        else
            td_print_upload(upload);
    }
    return TD_EXIT_DONE;
}
