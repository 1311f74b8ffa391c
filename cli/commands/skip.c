#include "cli/output.h"
#include "store/skips.h"
#include "store/version.h"

#include <inttypes.h>

static void print_json(const struct td_unfinished *upload)
{
    const struct {
        const char *name, *value;
    } members[] = {{"upload_id", upload->upload_id},   {"state", upload->state},
                   {"since", upload->since.iso},       {"source", upload->source},
                   {"last_error", upload->last_error}, {"skipped_by", upload->skipped_by}};
    g_autoptr(cJSON) json = cJSON_CreateObject();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        td_json_add_text_if_any(json, members[i].name, members[i].value);
    cJSON_AddNumberToObject(json, "failures", (double)upload->failures);
    cJSON_AddNumberToObject(json, "takeovers", (double)upload->takeovers);
    td_print_json(json);
}

static void print_text(const struct td_unfinished *upload)
{
    td_print_line("%s  %-8s  %s  %s", upload->since.rounded, upload->state, upload->upload_id,
                  upload->source ? upload->source : "");
    if (upload->last_error)
        td_print_line("    %s", upload->last_error);
    if (upload->takeovers)
        td_print_line("    workers that died or froze meanwhile: %" PRId64, upload->takeovers);
    if (upload->skipped_by)
        td_print_line("    to be skipped, as %s asked", upload->skipped_by);
}

static enum td_exit list_unfinished(const struct td_settings *settings, PGconn *db)
{
    struct td_error err;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GArray) uploads = td_unfinished_list(db, texts, &err);
    if (!uploads)
        return td_report_error(settings, NULL, &err);
    if (uploads->len == 0 && !settings->json)
        td_print_line("No worker is loading or retrying an upload.");
    for (guint i = 0; i < uploads->len; i++)
        (settings->json ? print_json
                        : print_text)(&g_array_index(uploads, struct td_unfinished, i));
    return TD_EXIT_DONE;
}

static enum td_exit change_one(const struct td_settings *settings, PGconn *db, const char *operand)
{
    struct td_error err;
    g_autofree char *id = g_ascii_strdown(operand, -1);
    g_autofree char *who = g_utf8_make_valid(g_get_user_name(), -1);
    if (!(settings->undo ? td_skip_remove(db, id, &err)
                         : td_skip_add(db, id, who, settings->reason, &err))) {
        td_fail_within(&err, "upload %s", id);
        return td_report_error(settings, NULL, &err);
    }
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "upload_id", id);
    cJSON_AddStringToObject(json, "status", settings->undo ? "withdrawn" : "requested");
    if (settings->json)
        td_print_json(json);
    else
        td_print_line("%s: %s", id,
                      settings->undo ? "no longer to be skipped"
                                     : "the worker that has it, or takes it, will skip it");
    return TD_EXIT_DONE;
}

static bool check_usage(const struct td_settings *settings, struct td_error *err)
{
    const GPtrArray *ids = settings->operands;
    if (settings->list ? ids->len > 0 || settings->undo : ids->len == 0)
        return td_fail(err, TD_E_USAGE, "skip takes upload ids, or --list alone");
    for (guint i = 0; i < ids->len; i++)
        if (!g_uuid_string_is_valid(ids->pdata[i]))
            return td_fail(err, TD_E_USAGE, "%s is no upload id; `skip --list` shows them",
                           (const char *)ids->pdata[i]);
    return !settings->reason || g_utf8_validate(settings->reason, -1, NULL) ||
           td_fail(err, TD_E_USAGE, "--reason must be UTF-8");
}

enum td_exit td_command_skip(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(PGconn) db =
        check_usage(settings, &err) ? td_db_open(settings->database_url, &err) : NULL;
    if (!db)
        return td_report_error(settings, NULL, &err);
    if (settings->list)
        return list_unfinished(settings, db);
    enum td_exit worst = TD_EXIT_DONE;
    for (guint i = 0; i < settings->operands->len; i++) {
        enum td_exit status = change_one(settings, db, settings->operands->pdata[i]);
        worst = MAX(worst, status);
    }
    return worst;
}
