#include "cli/choice.h"

#include "cli/input.h"
#include "cli/output.h"
#include "store/uploads.h"

cJSON *td_find_uploads(const struct td_settings *settings, struct td_store *store, uint64_t limit,
                       struct td_error *err)
{
    const char *operand = settings->operands->len ? settings->operands->pdata[0] : NULL;
    g_autofree char *key = operand ? td_input_key(settings, operand, err) : NULL;
    if (operand && !key)
        return NULL;
    g_autoptr(cJSON) uploads = td_store_search(store, key, &settings->labels, limit, err);
    if (uploads && !uploads->child && (key || settings->labels.count)) {
        td_fail(err, TD_E_NOT_FOUND,
                "no such upload has an outcome; one that was just sent may still be in Kafka");
        return NULL;
    }
    return g_steal_pointer(&uploads);
}

static const char *describe_original(const cJSON *upload)
{
    const char *state = td_json_text(upload, "original");
    if (g_strcmp0(state, "archived") == 0)
        return ", original archived";
    return g_strcmp0(state, "expired") == 0 ? ", original expired" : "";
}

void td_print_upload(const cJSON *upload)
{
    const cJSON *error = cJSON_GetObjectItem(upload, "error");
    const char *source = td_json_text(upload, "source");
    g_autofree char *labels = td_format_labels(cJSON_GetObjectItem(upload, "labels"));
    g_autofree char *values = td_describe_values(upload);

    td_print_line("%.19sZ  %-9s  %s  %s", td_json_text(upload, "finished_at"),
                  td_json_text(upload, "status"), td_json_text(upload, "upload_id"),
                  source ? source : "");
    if (error)
        td_print_line("    %s: %s%s", td_json_text(error, "code"), td_json_text(error, "message"),
                      labels);
    else
        td_print_line("    trace %.0f%s%s%s%s",
                      cJSON_GetNumberValue(cJSON_GetObjectItem(upload, "trace_id")),
                      cJSON_IsTrue(cJSON_GetObjectItem(upload, "expired")) ? " (expired)" : "",
                      values, describe_original(upload), labels);
    if (td_json_text(upload, "url"))
        td_print_line("    %s", td_json_text(upload, "url"));
    if (g_strcmp0(td_json_text(upload, "detail"), "on-demand") == 0)
        td_print_line("    detail on demand: for its events run `%s`",
                      td_json_text(upload, "restore_command"));
}

static bool check_choice(const struct td_settings *settings, struct td_error *err)
{
    if (settings->has_empty_label)
        return td_fail(err, TD_E_USAGE, "a label is empty, so it would not narrow the choice");
    if (!settings->operands->len && !settings->has_label_flag)
        return td_fail(err, TD_E_USAGE, "choose the uploads, by an id or a flag such as --build");
    return !settings->reason || g_utf8_validate(settings->reason, -1, NULL) ||
           td_fail(err, TD_E_USAGE, "--reason must be UTF-8");
}

static bool collect_ids(struct td_choice *choice, struct td_error *err)
{
    const char *first_project = td_json_text(choice->uploads->child, "project");
    const cJSON *upload = NULL;
    cJSON_ArrayForEach(upload, choice->uploads) {
        const char *project = td_json_text(upload, "project");
        if (!g_str_equal(project, first_project))
            return td_fail(err, TD_E_USAGE,
                           "these uploads are in several projects, such as %s and %s; choose with "
                           "--project",
                           first_project, project);
        g_ptr_array_add(choice->ids, (void *)td_json_text(upload, "upload_id"));
    }
    return true;
}

bool td_choice_open(struct td_choice *choice, const struct td_settings *settings,
                    struct td_error *err)
{
    *choice = (struct td_choice){.store = td_store_new(settings->database_url),
                                 .ids = g_ptr_array_new(),
                                 .who = g_utf8_make_valid(g_get_user_name(), -1)};
    choice->correction = (struct td_correction){choice->ids, choice->who, settings->reason};
    if (!check_choice(settings, err))
        return false;
    choice->uploads = td_find_uploads(settings, choice->store, UINT64_MAX, err);
    return choice->uploads && collect_ids(choice, err) &&
           td_store_check_within(choice->store, choice->ids, &settings->labels, err);
}

void td_choice_clear(struct td_choice *choice)
{
    g_clear_pointer(&choice->store, td_store_free);
    g_clear_pointer(&choice->uploads, cJSON_Delete);
    g_clear_pointer(&choice->ids, g_ptr_array_unref);
    g_clear_pointer(&choice->who, g_free);
}

void td_choice_print(const struct td_choice *choice)
{
    const cJSON *upload = NULL;
    cJSON_ArrayForEach(upload, choice->uploads)
        td_print_upload(upload);
}

cJSON *td_choice_json(const struct td_choice *choice, bool dry_run)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "dry_run", dry_run);
    cJSON_AddItemToObject(json, "uploads", cJSON_Duplicate(choice->uploads, true));
    return json;
}
