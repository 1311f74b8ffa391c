#include "cli/kafka.h"
#include "cli/output.h"
#include "worker/repair/replay.h"

struct dlq {
    const struct td_settings *settings;
    struct td_replayer replayer;
    enum td_exit (*handle)(struct dlq *dlq, const struct td_dead_letter *letter);
    unsigned handled;
};

static enum td_exit list_letter(struct dlq *dlq, const struct td_dead_letter *letter)
{
    if (dlq->settings->json) {
        g_autoptr(cJSON) json = cJSON_Duplicate(letter->json, true);
        cJSON_DeleteItemFromObject(json, "manifest");
        td_print_json(json);
        return TD_EXIT_DONE;
    }
    g_autofree char *labels = td_format_labels(letter->labels);
    td_print_line("%.19sZ  %-8s  %s%s", letter->finished_at, td_letter_state_name(letter->state),
                  letter->origin.upload_id, labels);
    td_print_line("    %s: %s", letter->code, letter->message);
    return TD_EXIT_DONE;
}

/* `status` is what this call did, such as queued, skipped or failed. */
static cJSON *result_json(const struct td_dead_letter *letter, const char *status,
                          const char *replayed_as)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "upload_id", letter->origin.upload_id);
    cJSON_AddStringToObject(json, "status", status);
    td_json_add_text_if_any(json, "replayed_as", replayed_as);
    return json;
}

static enum td_exit report_failure(struct dlq *dlq, const struct td_dead_letter *letter,
                                   const struct td_error *err)
{
    if (dlq->settings->json) {
        g_autoptr(cJSON) json = result_json(letter, "failed", NULL);
        cJSON_AddItemToObject(json, "error", td_error_json(err));
        td_print_json(json);
    }
    return td_print_error(dlq->settings, letter->origin.upload_id, err);
}

static enum td_exit report_result(struct dlq *dlq, const struct td_dead_letter *letter,
                                  const char *status, const char *words, const char *replayed_as)
{
    g_autoptr(cJSON) json = result_json(letter, status, replayed_as);
    if (dlq->settings->json)
        td_print_json(json);
    else
        td_print_line("%s: %s%s", letter->origin.upload_id, words, replayed_as ? replayed_as : "");
    return TD_EXIT_DONE;
}

static enum td_exit replay_letter(struct dlq *dlq, const struct td_dead_letter *letter)
{
    struct td_error err;
    struct td_replay replay;
    if (!td_replay_letter(&dlq->replayer, letter, &replay, &err))
        return report_failure(dlq, letter, &err);
    switch (replay.status) {
    case TD_REPLAY_ALREADY_DONE:
        return report_result(dlq, letter, "skipped", "already replayed as ", letter->replayed_as);
    case TD_REPLAY_ALREADY_LOADED:
        return report_result(dlq, letter, "skipped", "the file has been loaded since", NULL);
    case TD_REPLAY_POSSIBLE:
        return report_result(dlq, letter, "replayable", "can be replayed", NULL);
    default:
        return report_result(dlq, letter, "queued", "queued as ", replay.id.text);
    }
}

static enum td_exit dismiss_letter(struct dlq *dlq, const struct td_dead_letter *letter)
{
    if (td_letter_is_settled(letter->state)) {
        g_autofree char *words = g_strconcat("already ", td_letter_state_name(letter->state), NULL);
        return report_result(dlq, letter, "skipped", words, NULL);
    }
    if (dlq->settings->dry_run)
        return report_result(dlq, letter, "dismissible", "would be dismissed", NULL);
    struct td_error err;
    return td_store_dismiss_letter(dlq->replayer.store, letter->origin.upload_id, g_get_user_name(),
                                   dlq->settings->reason, &err)
               ? report_result(dlq, letter, "dismissed", "dismissed", NULL)
               : report_failure(dlq, letter, &err);
}

/* Handles the letter with this id or, for NULL, all that the flags select. */
static enum td_exit handle_letters(struct dlq *dlq, const char *upload_id)
{
    const struct td_settings *settings = dlq->settings;
    g_autofree char *topic = g_strconcat(settings->topic_prefix, ".uploads", NULL);
    bool lists_all = settings->all && dlq->handle == list_letter;
    struct td_letter_filter filter = {.topic = topic,
                                      .upload_id = upload_id,
                                      .code = settings->code,
                                      .labels = &settings->labels,
                                      .max_age_ms = settings->since,
                                      .with_settled = upload_id || lists_all};
    struct td_error err;
    g_autoptr(GArray) letters = td_store_dead_letters(dlq->replayer.store, &filter, &err);
    if (!letters)
        return td_report_error(settings, NULL, &err);
    if (upload_id && !letters->len) {
        td_fail(&err, TD_E_NOT_FOUND, "upload %s is no dead letter of %s", upload_id, topic);
        return td_report_error(settings, NULL, &err);
    }

    enum td_exit worst = TD_EXIT_DONE;
    for (unsigned i = 0; i < letters->len; i++) {
        const struct td_dead_letter *letter = &g_array_index(letters, struct td_dead_letter, i);
        dlq->handled++;
        enum td_exit status = dlq->handle(dlq, letter);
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
    dlq->handle = list_letter;
    if (g_str_equal(action, "replay"))
        dlq->handle = replay_letter;
    else if (g_str_equal(action, "dismiss"))
        dlq->handle = dismiss_letter;
    else if (!g_str_equal(action, "list"))
        return td_fail(err, TD_E_USAGE, "dlq takes list, replay or dismiss");
    return dlq->handle == list_letter || settings->operands->len > 1 || settings->code ||
           settings->all ||
           td_fail(err, TD_E_USAGE, "dlq %s takes upload ids, --code or --all", action);
}

enum td_exit td_command_dlq(const struct td_settings *settings)
{
    struct td_error err;
    struct td_kafka_config kafka;
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    struct dlq dlq = {
        .settings = settings,
        .replayer = {.store = store, .origins.kafka = &kafka, .dry_run = settings->dry_run}};
    enum td_exit status = td_settings_kafka(settings, &kafka, &err) && choose_action(&dlq, &err)
                              ? handle_operands(&dlq)
                              : td_report_error(settings, NULL, &err);
    td_replayer_close(&dlq.replayer);
    td_settings_kafka_clear(&kafka);
    return status;
}
