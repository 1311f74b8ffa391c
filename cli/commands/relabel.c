#include "cli/choice.h"
#include "cli/output.h"
#include "store/uploads.h"

static cJSON *read_changes(const struct td_settings *settings, struct td_error *err)
{
    g_autoptr(cJSON) changes = cJSON_CreateObject();
    for (guint i = 0; i < settings->set->len; i++) {
        g_auto(GStrv) pair = g_strsplit(settings->set->pdata[i], "=", 2);
        if (g_strv_length(pair) != 2)
            break;
        if (!td_labels_add_change(changes, g_strstrip(pair[0]), pair[1], err)) {
            err->code = TD_E_USAGE;
            return NULL;
        }
    }
    if (changes->child && cJSON_GetArraySize(changes) == (int)settings->set->len)
        return g_steal_pointer(&changes);
    td_fail(err, TD_E_USAGE, "relabel takes --set NAME=VALUE");
    return NULL;
}

/* An earlier upload of the same run, which was not chosen, still decides a label. A trace
 * that `is_moved` to another project may lack what that one's definitions read. */
static bool warn_of_outcomes(const struct td_choice *choice, bool is_moved, struct td_error *err)
{
    for (guint i = 0; i < choice->ids->len; i++) {
        const char *id = choice->ids->pdata[i];
        g_autoptr(cJSON) found = td_store_search(choice->store, id, NULL, 1, err);
        if (!found)
            return false;
        td_warn_of_outcome(id, found->child);
        if (is_moved && g_strcmp0(td_json_text(found->child, "detail"), "on-demand") == 0)
            td_print_warning(
                id, "its events are not in the database; if its new project defines metrics, "
                    "run `tracedock metrics backfill` with --archive");
    }
    return true;
}

static void print_result(const struct td_settings *settings, const struct td_choice *choice,
                         const cJSON *changes)
{
    if (settings->json) {
        g_autoptr(cJSON) json = td_choice_json(choice, settings->dry_run);
        cJSON_AddItemToObject(json, "set", cJSON_Duplicate(changes, true));
        td_print_json(json);
        return;
    }
    g_autofree char *labels = td_format_labels(changes);
    td_choice_print(choice);
    td_print_line("%s %u upload%s:%s", settings->dry_run ? "Would relabel" : "Relabelled",
                  choice->ids->len, choice->ids->len == 1 ? "" : "s", labels);
}

enum td_exit td_command_relabel(const struct td_settings *settings)
{
    struct td_error err;
    g_auto(td_choice) choice = {0};
    g_autoptr(cJSON) changes = read_changes(settings, &err);
    if (!changes || !td_choice_open(&choice, settings, &err))
        return td_report_error(settings, NULL, &err);
    if (!settings->dry_run &&
        !td_relabel_uploads(td_store_db(choice.store), &choice.correction, changes, &err))
        return td_report_error(settings, NULL, &err);
    print_result(settings, &choice, changes);
    if (!settings->dry_run &&
        !warn_of_outcomes(&choice, cJSON_HasObjectItem(changes, "project"), &err))
        td_print_error(settings, NULL, &err); /* the correction itself is done */
    return TD_EXIT_DONE;
}
