#include "cli/input.h"
#include "cli/kafka.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "store/repair.h"
#include "worker/job/archive.h"

#include <stdio.h>

struct reload {
    const struct td_settings *settings;
    struct td_store *store;
    struct td_archive archive;
};

static double number(const cJSON *object, const char *name)
{
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, name));
}

static bool is_expired(const cJSON *trace)
{
    return cJSON_IsTrue(cJSON_GetObjectItem(trace, "expired"));
}

/* From any of its uploads, since the older one's object may outlast the newer one's chunks.
 * A duplicate's blob was never read, so each is checked. */
static GMappedFile *fetch(struct reload *reload, const cJSON *trace, struct td_error *err)
{
    const struct td_settings *settings = reload->settings;
    struct td_limits limits = td_settings_decode_options(settings).limits;
    td_fail(err, TD_E_NOT_FOUND, "none of its uploads is on record; give the file");
    const cJSON *origin = NULL;
    cJSON_ArrayForEach(origin, cJSON_GetObjectItem(trace, "origins")) {
        struct td_error failure;
        struct td_sha256 measured;
        g_autoptr(GMappedFile) blob = td_archive_fetch(
            &reload->archive, origin, td_settings_spool_dir(settings), &limits, &failure);
        if (blob && td_identify(td_mapped_bytes(blob), &limits, td_json_text(trace, "sha256"),
                                &measured, &failure))
            return g_steal_pointer(&blob);
        /* An outage is the news, since that origin may work later. */
        if (td_error_class(err->code) != TD_RETRY)
            *err = failure;
    }
    return NULL;
}

static enum td_exit print_result(const struct td_settings *settings, const char *name,
                                 const cJSON *result)
{
    g_autoptr(cJSON) json = td_json_with_file(name, result);
    if (settings->json)
        td_print_json(json);
    else
        td_print_line("%s: reloaded as trace %.0f (%.0f events, decoder %d)", name,
                      number(result, "trace_id"), number(result, "events"), TD_DECODER_VERSION);
    return TD_EXIT_DONE;
}

static enum td_exit print_plan(const struct td_settings *settings, cJSON *trace)
{
    if (settings->json)
        td_print_json(trace);
    else
        td_print_line("%.0f  %s  decoder %.0f%s", number(trace, "trace_id"),
                      td_json_text(trace, "sha256"), number(trace, "decoder_version"),
                      is_expired(trace) ? "  (expired)" : "");
    return TD_EXIT_DONE;
}

/* `file` is NULL if the blob has to be fetched. */
static enum td_exit reload_trace(struct reload *reload, const char *name, cJSON *trace,
                                 GMappedFile *file)
{
    const struct td_settings *settings = reload->settings;
    if (settings->dry_run)
        return print_plan(settings, trace);
    struct td_error err;
    g_autoptr(GMappedFile) blob = file ? g_mapped_file_ref(file) : fetch(reload, trace, &err);
    if (!blob)
        return td_report_error(settings, name, &err);

    struct td_progress progress = td_progress_start(name);
    struct td_decode_options options =
        td_progress_watch(&progress, td_settings_decode_options(settings));
    g_autoptr(cJSON) result = td_store_reload(reload->store, td_mapped_bytes(blob), &options, &err);
    td_progress_end(&progress);
    return result ? print_result(settings, name, result) : td_report_error(settings, name, &err);
}

static bool check_match(const cJSON *traces, bool is_file, struct td_error *err)
{
    int count = cJSON_GetArraySize(traces);
    if (count > 1)
        return td_fail(err, TD_E_USAGE, "%d traces match; give more digits", count);
    return count == 1 || td_fail(err, TD_E_NOT_FOUND, "%s",
                                 is_file ? "this file was never loaded; use `tracedock ingest`"
                                         : "it names no file and no loaded trace");
}

static enum td_exit reload_operand(const struct td_settings *settings, const char *operand,
                                   void *context)
{
    struct reload *reload = context;
    struct td_error err;
    bool is_file = g_str_equal(operand, "-") || g_file_test(operand, G_FILE_TEST_EXISTS);
    g_autoptr(GMappedFile) file = is_file ? td_input_open(settings, operand, &err) : NULL;
    if (is_file && !file)
        return td_report_error(settings, operand, &err);

    g_autofree char *key = g_strdup(file ? td_sha256_of(td_mapped_bytes(file)).hex : operand);
    g_autoptr(cJSON) traces = td_store_find_traces(reload->store, key, &err);
    if (!traces || !check_match(traces, is_file, &err))
        return td_report_error(settings, operand, &err);
    return reload_trace(reload, operand, traces->child, file);
}

static enum td_exit reload_outdated(struct reload *reload)
{
    const struct td_settings *settings = reload->settings;
    struct td_error err;
    g_autoptr(cJSON) traces = td_store_outdated_traces(reload->store, &settings->labels, &err);
    if (!traces)
        return td_report_error(settings, NULL, &err);
    if (!traces->child && !settings->json)
        td_print_line("No trace is from a decoder before %d.", TD_DECODER_VERSION);

    enum td_exit worst = TD_EXIT_DONE;
    unsigned left_out = 0;
    for (cJSON *trace = traces->child; trace; trace = trace->next) {
        /* Their events would all come back, which can be many times what the database holds. */
        if (is_expired(trace) && !settings->all) {
            left_out++;
            continue;
        }
        g_autofree char *name = g_strdup_printf("%.0f", number(trace, "trace_id"));
        enum td_exit status = reload_trace(reload, name, trace, NULL);
        if (status == TD_EXIT_UNREACHABLE)
            return status;
        worst = MAX(worst, status);
    }
    if (left_out)
        fprintf(stderr, "Expired traces that keep an older decoder's roll-ups: %u. See --all.\n",
                left_out);
    return worst;
}

static bool check_selection(const struct td_settings *settings, struct td_error *err)
{
    if (settings->outdated == (settings->operands->len > 0))
        return td_fail(err, TD_E_USAGE, "reload takes either files and traces, or --outdated");
    return settings->outdated || !settings->labels.count ||
           td_fail(err, TD_E_USAGE,
                   "a reload changes no label; label flags only narrow --outdated");
}

enum td_exit td_command_reload(const struct td_settings *settings)
{
    struct td_error err;
    struct td_kafka_config kafka;
    struct reload reload = {.settings = settings,
                            .store = td_store_new(settings->database_url),
                            .archive = {.kafka = &kafka}};
    enum td_exit status;
    if (!td_settings_kafka(settings, &kafka, &err) || !check_selection(settings, &err))
        status = td_report_error(settings, NULL, &err);
    else if (settings->outdated)
        status = reload_outdated(&reload);
    else
        status = td_each_file(settings, reload_operand, &reload);
    td_archive_close(&reload.archive);
    td_store_free(reload.store);
    td_settings_kafka_clear(&kafka);
    return status;
}
