#include "server/api/symbols.h"

#include "base/spool.h"
#include "server/http/context.h"
#include "server/jobs/jobs.h"
#include "worker/symbols/import.h"
#include "worker/symbols/kernel.h"

enum {
    MAX_NAME = 1024, /* characters */
};

struct receipt {
    const struct td_request *request;
    cJSON *json;
    GPtrArray *warnings;
    struct td_error failure; /* the first; TD_OK without one */
};

static void note_file(void *context, const struct td_imported_file *file)
{
    struct receipt *receipt = context;
    td_fill_imported_json(receipt->json, file);
    if (file->damage)
        g_ptr_array_add(
            receipt->warnings,
            g_strdup_printf("%s; names, callers or lines may be missing", file->damage));
    if (g_str_equal(file->status, "kept"))
        g_ptr_array_add(
            receipt->warnings,
            g_strdup("this copy has more than the stored one, which is not this "
                     "project's to replace; an operator can, with `tracedock symbols add`"));
}

static void note_traces_updated(void *context, unsigned count, const GArray *to_reload)
{
    struct receipt *receipt = context;
    cJSON_AddNumberToObject(receipt->json, "traces_updated", count);
    td_json_add_ids(receipt->json, "traces_to_reload", (const int64_t *)to_reload->data,
                    to_reload->len);
    if (to_reload->len)
        g_ptr_array_add(receipt->warnings,
                        g_strdup("some traces were unwound without this binary, and lack callers "
                                 "until an operator runs `tracedock reload --outdated`"));
}

static void note_pending(void *context, unsigned count)
{
    struct receipt *receipt = context;
    g_ptr_array_add(receipt->warnings, g_strdup_printf(TD_PENDING_WARNING, count));
}

static void note_failure(void *context, G_GNUC_UNUSED const char *path, const struct td_error *err)
{
    struct receipt *receipt = context;
    if (receipt->failure.code != TD_OK)
        return;
    receipt->failure = *err;
    if (receipt->json->child)
        td_fail_within(&receipt->failure, "the symbols are stored, but not all traces have them");
}

/* Only an outage, which ends the work on the project's own traces too, is the client's to know. */
static void log_foreign_failure(void *context, const struct td_error *err)
{
    const struct receipt *receipt = context;
    td_log(&receipt->request->context->log, TD_LOG_WARNING,
           "symbols from project %s did not reach a trace of another: %s",
           receipt->request->project, err->message);
    struct td_error told;
    td_fail(&told, err->code, "a service is unavailable; send them again");
    if (td_error_class(err->code) == TD_RETRY)
        note_failure(context, NULL, &told);
}

bool td_symbols_job(const struct td_request *request, FILE *body, G_GNUC_UNUSED cJSON *headers,
                    struct td_error *err)
{
    g_autoptr(GMappedFile) file = td_spool_map(request->body, err);
    if (!file)
        return false;
    const char *name = td_request_parameter(request, "name");
    struct td_sent_symbols sent = {.project = request->project,
                                   .name = name && *name ? name : "(no name)",
                                   .bytes = td_mapped_bytes(file),
                                   .on_foreign_failure = log_foreign_failure};
    g_autoptr(cJSON) json = cJSON_CreateObject();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    struct receipt receipt = {.request = request, .json = json, .warnings = warnings};
    struct td_import_request import = {.sent = &sent,
                                       .kernel_build_id =
                                           td_request_parameter(request, "kernel_build_id"),
                                       .options = &request->context->decode,
                                       .archive = request->context->archive,
                                       .on_file = note_file,
                                       .on_traces_updated = note_traces_updated,
                                       .on_pending = note_pending,
                                       .on_failure = note_failure,
                                       .context = &receipt};
    td_import_symbols(request->store, &import);
    *err = receipt.failure;
    td_json_add_texts(json, "warnings", warnings);
    td_answer_print_json(body, json);
    return err->code == TD_OK;
}

bool td_api_symbols_check(const struct td_request *request, struct td_error *err)
{
    const char *name = td_request_parameter(request, "name");
    if (name && g_utf8_strlen(name, -1) > MAX_NAME)
        return td_fail(err, TD_E_USAGE, "name has at most %d characters", MAX_NAME);
    return td_check_kernel_build_id(td_request_parameter(request, "kernel_build_id"), err);
}

struct td_response *td_api_symbols(struct td_request *request, struct td_error *err)
{
    return td_run_job(request, "symbols", err);
}
