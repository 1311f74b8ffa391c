#include "cli/input.h"
#include "cli/kafka.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "transport/kafka/uploader.h"
#include "transport/s3/transfer.h"

#include <inttypes.h>

struct sent_file {
    const char *path;
    struct td_receipt receipt;
};

struct uploads {
    struct td_kafka_config config;
    struct td_uploader *uploader; /* opened for the first good file */
    GArray *awaited;              /* of struct sent_file */
};

static void print_receipt(const struct td_settings *settings, const struct sent_file *sent)
{
    const struct td_receipt *receipt = &sent->receipt;
    if (!settings->json) {
        td_print_line("%s: queued as upload %s (%" PRIu64 " bytes, SHA-256 %s)", sent->path,
                      receipt->id.text, receipt->size, receipt->sha256.hex);
        return;
    }
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "upload_id", receipt->id.text);
    cJSON_AddStringToObject(json, "status", "queued");
    cJSON_AddStringToObject(json, "sha256", receipt->sha256.hex);
    cJSON_AddNumberToObject(json, "size", (double)receipt->size);
    cJSON_AddNumberToObject(json, "chunks", (double)receipt->chunks);
    g_autofree char *object =
        g_strdup_printf("s3://%s/%s", receipt->object.bucket, receipt->object.key);
    if (*receipt->object.key)
        cJSON_AddStringToObject(json, "object", object);
    cJSON_AddStringToObject(json, "topic", receipt->topic);
    cJSON_AddNumberToObject(json, "partition", receipt->partition);
    cJSON_AddNumberToObject(json, "offset", (double)receipt->offset);
    g_autoptr(cJSON) named = td_json_with_file(sent->path, json);
    td_print_json(named);
}

static bool send_file(const struct td_settings *settings, struct uploads *uploads,
                      struct sent_file *sent, struct td_error *err)
{
    g_autoptr(GMappedFile) input = td_input_open(settings, sent->path, err);
    if (!input)
        return false;

    struct td_bytes blob = td_mapped_bytes(input);
    if (uploads->config.s3.endpoint && !td_s3_check_put_size(blob.size, err))
        return false;

    /* A damaged pull is refused here, while the hook can still pull the file again. */
    struct td_limits limits = {.max_blob_size = settings->max_blob_size};
    struct td_sha256 sha256;
    if (!td_identify(blob, &limits, settings->sha256, &sha256, err))
        return false;

    if (!uploads->uploader &&
        !(uploads->uploader = td_uploader_open(&uploads->config, settings->wait, err)))
        return false;
    struct td_progress bar = td_progress_start(sent->path);
    bool ok =
        td_uploader_send(uploads->uploader, blob, &sha256, &settings->labels,
                         (struct td_send_progress){td_progress_update, &bar}, &sent->receipt, err);
    td_progress_end(&bar);
    return ok;
}

static enum td_exit upload_file(const struct td_settings *settings, const char *path, void *context)
{
    struct uploads *uploads = context;
    struct sent_file sent = {.path = path};
    struct td_error err;
    if (!send_file(settings, uploads, &sent, &err))
        return td_report_error(settings, path, &err);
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
            td_uploader_wait(uploads->uploader, &sent->receipt.id, deadline, &outcome, &err)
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
    struct uploads uploads = {.awaited = awaited};
    struct td_error err;
    enum td_exit sending = td_settings_kafka(settings, &uploads.config, &err)
                               ? td_each_file(settings, upload_file, &uploads)
                               : td_report_error(settings, NULL, &err);
    enum td_exit outcomes = report_outcomes(settings, &uploads);

    td_uploader_close(uploads.uploader);
    td_settings_kafka_clear(&uploads.config);
    return MAX(sending, outcomes);
}
