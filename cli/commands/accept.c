#include "base/json.h"
#include "cli/output.h"
#include "store/acceptances.h"
#include "store/projects.h"
#include "store/version.h"

static void print_json(const struct td_acceptance *acceptance)
{
    const struct {
        const char *name, *value;
    } members[] = {{"build", acceptance->build},
                   {"metric", acceptance->metric},
                   {"scenario", acceptance->scenario},
                   {"accepted_by", acceptance->accepted_by},
                   {"accepted_at", acceptance->accepted_at.iso},
                   {"reason", acceptance->reason},
                   {"merged_as", acceptance->merged_as}};
    g_autoptr(cJSON) json = cJSON_CreateObject();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        td_json_add_text_if_any(json, members[i].name, members[i].value);
    td_print_json(json);
}

static void print_text(const char *verb, const struct td_acceptance *acceptance)
{
    const char *scenario = acceptance->scenario ? acceptance->scenario : "every scenario";
    const char *reason = acceptance->reason;
    td_print_line("%s %s%s%s of build %s (%s, %s)%s%s", verb, acceptance->metric,
                  *scenario ? " in " : "", scenario, acceptance->build, acceptance->accepted_by,
                  acceptance->accepted_at.rounded, reason ? ": " : "", reason ? reason : "");
}

static bool check_usage(const struct td_settings *settings, struct td_error *err)
{
    if (settings->list && settings->undo)
        return td_fail(err, TD_E_USAGE, "give --list or --undo, not both");
    if (!settings->list && settings->operands->len == 0)
        return td_fail(err, TD_E_USAGE, "accept takes BUILD [METRIC...], or --list");
    bool is_utf8 = !settings->reason || g_utf8_validate(settings->reason, -1, NULL);
    for (guint i = 0; i < settings->operands->len; i++)
        is_utf8 &= g_utf8_validate(settings->operands->pdata[i], -1, NULL);
    return is_utf8 || td_fail(err, TD_E_USAGE, "names and reasons must be UTF-8");
}

static GArray *carry_out(PGconn *db, const struct td_settings *settings, GStringChunk *texts,
                         struct td_error *err)
{
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    g_ptr_array_extend(metrics, settings->operands, NULL, NULL);
    const char *build = metrics->len > 0 ? g_ptr_array_steal_index(metrics, 0) : NULL;
    g_autofree char *project = td_resolve_project(db, settings->project, build, NULL, err);
    if (!project)
        return NULL;
    struct td_acceptance_choice choice = {project, build, settings->scenario, metrics};
    if (settings->list)
        return td_acceptance_list(db, &choice, texts, err);
    if (settings->undo)
        return td_acceptance_remove(db, &choice, texts, err);
    struct td_acceptance_note note = {g_get_user_name(), settings->reason, settings->merged_as};
    return td_acceptance_add(db, &choice, &note, texts, err);
}

enum td_exit td_command_accept(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(PGconn) db =
        check_usage(settings, &err) ? td_db_open(settings->database_url, &err) : NULL;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GArray) acceptances = db ? carry_out(db, settings, texts, &err) : NULL;
    if (!acceptances)
        return td_report_error(settings, NULL, &err);
    if (acceptances->len == 0 && !settings->json)
        td_print_line(settings->project || settings->operands->len > 0
                          ? "Nothing is accepted."
                          : "Nothing is accepted in the project \"default\".");
    for (guint i = 0; i < acceptances->len; i++) {
        const struct td_acceptance *each = &g_array_index(acceptances, struct td_acceptance, i);
        if (settings->json)
            print_json(each);
        else
            print_text(settings->undo ? "No longer accepted:" : "Accepted:", each);
    }
    return TD_EXIT_DONE;
}
