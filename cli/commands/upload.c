#include "cli/kafka.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/submissions.h"
#include "transport/kafka/uploader.h"

#include <inttypes.h>

struct sent_file {
    const char *path;
    bool has_values; /* beside it */
    struct td_receipt receipt;
};

struct uploads {
    struct td_uploader *uploader;
    GArray *awaited; /* of struct sent_file */
};

static void print_receipt(const struct td_settings *settings, const struct sent_file *sent)
{
    const struct td_receipt *receipt = &sent->receipt;
    if (!settings->json) {
        td_print_line("%s: queued as upload %s (%" PRIu64 " bytes, SHA-256 %s)", sent->path,
                      receipt->id.text, receipt->size, receipt->sha256.hex);
        return;
    }
    g_autoptr(cJSON) json = td_receipt_json(receipt);
    g_autoptr(cJSON) named = td_json_with_file(sent->path, json);
    td_print_json(named);
}

static bool send_file(const struct td_settings *settings, struct uploads *uploads,
                      const struct td_submission *submission, struct sent_file *sent,
                      struct td_error *err)
{
    struct td_progress bar = td_progress_start(sent->path);
    struct td_upload_request request = {.blob = td_source_of_bytes(submission->blob),
                                        .labels = &settings->labels,
                                        .values = submission->values,
                                        .progress = {td_progress_update, &bar}};
    /* A damaged pull is refused here, while the hook can still pull the file again. */
    struct td_limits limits = {.max_blob_size = settings->max_blob_size};
    bool ok = td_identify(submission->blob, &limits, settings->sha256, &request.sha256, err) &&
              td_uploader_send(uploads->uploader, &request, &sent->receipt, err);
    td_progress_end(&bar);
    return ok;
}

static enum td_exit upload(const struct td_settings *settings,
                           const struct td_submission *submission, void *context)
{
    struct uploads *uploads = context;
    struct sent_file sent = {.path = submission->name,
                             .has_values = submission->values && submission->values->values->len};
    struct td_error err;
    if (!send_file(settings, uploads, submission, &sent, &err))
        return td_report_error(settings, sent.path, &err);
    if (settings->wait)
        g_array_append_val(uploads->awaited, sent);
    else
        print_receipt(settings, &sent);
    return TD_EXIT_DONE;
}

/* After all files are sent, so that several workers can load them at once. */
static enum td_exit report_outcomes(const struct td_settings *settings, struct uploads *uploads)
{
    int64_t deadline =
        g_get_monotonic_time() + (int64_t)MIN(settings->wait_timeout, INT32_MAX) * 1000;
    enum td_exit worst = TD_EXIT_DONE;
    for (unsigned i = 0; i < uploads->awaited->len; i++) {
        const struct sent_file *sent = &g_array_index(uploads->awaited, struct sent_file, i);
        struct td_outcome outcome = {0};
        struct td_error err;
        enum td_exit status =
            td_uploader_wait(uploads->uploader, &sent->receipt.id, deadline, &outcome, &err) &&
                    (!sent->has_values || td_outcome_check_values(&outcome, &err))
                ? td_report_outcome(settings, sent->path, &outcome)
                : td_report_error(settings, sent->path, &err);
        td_outcome_clear(&outcome);
        worst = MAX(worst, status);
    }
    return worst;
}

enum td_exit td_command_upload(const struct td_settings *settings)
{
    g_autoptr(GArray) awaited = g_array_new(false, false, sizeof(struct sent_file));
    struct td_kafka_config kafka;
    struct uploads uploads = {td_uploader_new(&kafka, settings->wait), awaited};
    struct td_error err;
    enum td_exit sending = td_settings_kafka(settings, &kafka, &err)
                               ? td_each_submission(settings, upload, &uploads)
                               : td_report_error(settings, NULL, &err);
    enum td_exit outcomes = report_outcomes(settings, &uploads);

    td_uploader_close(uploads.uploader);
    td_settings_kafka_clear(&kafka);
    return MAX(sending, outcomes);
}
