#include "cli/kafka.h"
#include "cli/output.h"
#include "store/repair.h"
#include "worker/job/archive.h"

struct dlq {
    const struct td_settings *settings;
    struct td_store *store;
    struct td_archive archive;
    bool replays; /* or else lists */
    unsigned handled;
};

static bool is_settled(const cJSON *letter)
{
    const char *state = td_json_text(letter, "state");
    return g_str_equal(state, "replayed") || g_str_equal(state, "resent");
}

static enum td_exit list_letter(struct dlq *dlq, cJSON *letter)
{
    if (dlq->settings->json) {
        cJSON_DeleteItemFromObject(letter, "manifest");
        td_print_json(letter);
        return TD_EXIT_DONE;
    }
    g_autoptr(GString) labels = g_string_new(NULL);
    const cJSON *label = NULL;
    cJSON_ArrayForEach(label, cJSON_GetObjectItem(letter, "labels"))
        g_string_append_printf(labels, "  %s=%s", label->string, label->valuestring);
    td_print_line("%.19sZ  %-8s  %s%s", td_json_text(letter, "finished_at"),
                  td_json_text(letter, "state"), td_json_text(letter, "upload_id"), labels->str);
    td_print_line("    %s: %s", td_json_text(letter, "code"), td_json_text(letter, "message"));
    return TD_EXIT_DONE;
}

/* `status` is what this call did: queued, skipped or failed. */
static cJSON *replay_json(const cJSON *letter, const char *status, const char *replayed_as)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "upload_id", td_json_text(letter, "upload_id"));
    cJSON_AddStringToObject(json, "status", status);
    if (replayed_as)
        cJSON_AddStringToObject(json, "replayed_as", replayed_as);
    return json;
}

static enum td_exit report_failure(struct dlq *dlq, const cJSON *letter, const struct td_error *err)
{
    if (dlq->settings->json) {
        g_autoptr(cJSON) json = replay_json(letter, "failed", NULL);
        cJSON_AddItemToObject(json, "error", td_error_json(err));
        td_print_json(json);
    }
    return td_print_error(dlq->settings, td_json_text(letter, "upload_id"), err);
}

static enum td_exit report_replay(struct dlq *dlq, const cJSON *letter, const char *status,
                                  const char *words, const char *replayed_as)
{
    g_autoptr(cJSON) json = replay_json(letter, status, replayed_as);
    if (dlq->settings->json)
        td_print_json(json);
    else
        td_print_line("%s: %s%s", td_json_text(letter, "upload_id"), words,
                      replayed_as ? replayed_as : "");
    return TD_EXIT_DONE;
}

static enum td_exit replay_letter(struct dlq *dlq, cJSON *letter)
{
    if (g_str_equal(td_json_text(letter, "state"), "replayed"))
        return report_replay(dlq, letter, "skipped", "already replayed as ",
                             td_json_text(letter, "replayed_as"));
    if (is_settled(letter))
        return report_replay(dlq, letter, "skipped", "the file has been loaded since", NULL);

    struct td_error err;
    struct td_replay replay;
    bool dry_run = dlq->settings->dry_run;
    /* The note comes first, so that the worker finds it however quick it is. */
    bool ok = td_replay_prepare(&replay, &dlq->archive, letter, &err) &&
              (dry_run || (td_store_note_replay(dlq->store, td_json_text(letter, "upload_id"),
                                                replay.id.text, &err) &&
                           td_replay_send(&replay, &dlq->archive, &err)));
    td_replay_clear(&replay);
    if (!ok)
        return report_failure(dlq, letter, &err);
    return dry_run ? report_replay(dlq, letter, "replayable", "can be replayed", NULL)
                   : report_replay(dlq, letter, "queued", "queued as ", replay.id.text);
}

/* Handles the letter with this id or, for NULL, all that the flags select. */
static enum td_exit handle_letters(struct dlq *dlq, const char *upload_id)
{
    const struct td_settings *settings = dlq->settings;
    g_autofree char *topic = g_strconcat(settings->topic_prefix, ".uploads", NULL);
    struct td_letter_filter filter = {topic, upload_id, settings->code, &settings->labels,
                                      settings->since};
    struct td_error err;
    g_autoptr(cJSON) letters = td_store_dead_letters(dlq->store, &filter, &err);
    if (!letters)
        return td_report_error(settings, NULL, &err);
    if (upload_id && !letters->child) {
        td_fail(&err, TD_E_NOT_FOUND, "upload %s is no dead letter of %s", upload_id, topic);
        return td_report_error(settings, NULL, &err);
    }

    bool takes_settled = upload_id || (settings->all && !dlq->replays);
    enum td_exit worst = TD_EXIT_DONE;
    for (cJSON *letter = letters->child; letter; letter = letter->next) {
        if (is_settled(letter) && !takes_settled)
            continue;
        dlq->handled++;
        enum td_exit status = (dlq->replays ? replay_letter : list_letter)(dlq, letter);
        if (status == TD_EXIT_UNREACHABLE || status == TD_EXIT_USAGE)
            return status;
        worst = MAX(worst, status);
    }
    return worst;
}

static enum td_exit handle_operands(struct dlq *dlq)
{
    const GPtrArray *operands = dlq->settings->operands;
    enum td_exit worst = operands->len == 1 ? handle_letters(dlq, NULL) : TD_EXIT_DONE;
    for (unsigned i = 1; i < operands->len; i++) {
        enum td_exit status = handle_letters(dlq, operands->pdata[i]);
        if (status == TD_EXIT_UNREACHABLE)
            return status;
        worst = MAX(worst, status);
    }
    if (worst == TD_EXIT_DONE && !dlq->handled && !dlq->settings->json)
        td_print_line("No dead letter matches.");
    return worst;
}

static bool choose_action(struct dlq *dlq, struct td_error *err)
{
    const struct td_settings *settings = dlq->settings;
    const char *action = settings->operands->pdata[0];
    dlq->replays = g_str_equal(action, "replay");
    if (!dlq->replays)
        return g_str_equal(action, "list") || td_fail(err, TD_E_USAGE, "dlq takes list or replay");
    return settings->operands->len > 1 || settings->code || settings->all ||
           td_fail(err, TD_E_USAGE, "dlq replay takes upload ids, --code or --all");
}

enum td_exit td_command_dlq(const struct td_settings *settings)
{
    struct td_error err;
    struct td_kafka_config kafka;
    struct dlq dlq = {.settings = settings,
                      .store = td_store_new(settings->database_url),
                      .archive = {.kafka = &kafka}};
    enum td_exit status = td_settings_kafka(settings, &kafka, &err) && choose_action(&dlq, &err)
                              ? handle_operands(&dlq)
                              : td_report_error(settings, NULL, &err);
    td_archive_close(&dlq.archive);
    td_store_free(dlq.store);
    td_settings_kafka_clear(&kafka);
    return status;
}
