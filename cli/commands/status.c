#include "cli/input.h"
#include "cli/output.h"
#include "store/uploads.h"

static void print_upload(const cJSON *upload)
{
    const cJSON *error = cJSON_GetObjectItem(upload, "error");
    const char *source = td_json_text(upload, "source");
    g_autofree char *labels = td_format_labels(cJSON_GetObjectItem(upload, "labels"));

    td_print_line("%.19sZ  %-9s  %s  %s", td_json_text(upload, "finished_at"),
                  td_json_text(upload, "status"), td_json_text(upload, "upload_id"),
                  source ? source : "");
    if (error)
        td_print_line("    %s: %s%s", td_json_text(error, "code"), td_json_text(error, "message"),
                      labels);
    else
        td_print_line(
            "    trace %.0f%s%s", cJSON_GetNumberValue(cJSON_GetObjectItem(upload, "trace_id")),
            cJSON_IsTrue(cJSON_GetObjectItem(upload, "expired")) ? " (expired)" : "", labels);
}

static cJSON *search(const struct td_settings *settings, const char *operand, struct td_error *err)
{
    g_autofree char *key = operand ? td_input_key(settings, operand, err) : NULL;
    if (operand && !key)
        return NULL;
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    return td_store_search(store, key, &settings->labels, settings->limit, err);
}

enum td_exit td_command_status(const struct td_settings *settings)
{
    struct td_error err;
    const char *key = settings->operands->len ? settings->operands->pdata[0] : NULL;
    g_autoptr(cJSON) uploads = search(settings, key, &err);
    if (!uploads)
        return td_report_error(settings, NULL, &err);
    if (!uploads->child && (key || settings->labels.count)) {
        td_fail(&err, TD_E_NOT_FOUND,
                "no such upload has an outcome; one that was just sent may still be in Kafka");
        return td_report_error(settings, NULL, &err);
    }
    if (!uploads->child && !settings->json)
        td_print_line("No uploads yet.");
    const cJSON *upload = NULL;
    cJSON_ArrayForEach(upload, uploads) {
        if (settings->json)
            td_print_json(upload);
        else
            print_upload(upload);
    }
    return TD_EXIT_DONE;
}
