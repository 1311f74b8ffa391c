#include "worker/repair/reload.h"
#include "cli/input.h"
#include "cli/kafka.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/s3.h"

#include <inttypes.h>
#include <stdio.h>

struct reload {
    const struct td_settings *settings;
    struct td_store *store;
    struct td_archive *archive;
    struct td_origin_reader origins;
};

static void print_result(const struct td_settings *settings, const char *name,
                         const struct td_reloaded *reloaded)
{
    g_autoptr(cJSON) json = td_json_with_file(name, reloaded->json);
    bool on_demand = g_strcmp0(td_json_text(json, "detail"), "on-demand") == 0;
    if (settings->json)
        td_print_json(json);
    else
        td_print_line("%s: reloaded as trace %" PRId64 " (%" PRId64 " events, decoder %d)%s", name,
                      reloaded->trace_id, reloaded->events, TD_DECODER_VERSION,
                      on_demand ? "; its events are left out" : "");
}

static void print_plan(const struct td_settings *settings, const struct td_stored_trace *trace)
{
    if (settings->json)
        td_print_json(trace->json);
    else
        td_print_line("%" PRId64 "  %s  decoder %d%s", trace->trace_id, trace->sha256,
                      trace->decoder_version, trace->expired ? "  (expired)" : "");
}

/* `file` is NULL if the blob has to be fetched. */
static enum td_exit reload_trace(struct reload *reload, const char *name,
                                 const struct td_stored_trace *trace,
                                 const struct td_snapshot *file)
{
    const struct td_settings *settings = reload->settings;
    if (settings->dry_run) {
        print_plan(settings, trace);
        return TD_EXIT_DONE;
    }
    struct td_progress progress = td_progress_start(name);
    struct td_restorer restorer = {
        reload->archive, td_progress_watch(&progress, td_settings_decode_options(settings))};
    if (settings->outdated && !settings->detail) /* or it would fill an on-demand farm's database */
        restorer.options.detail_on_demand = trace->on_demand;
    struct td_reloaded reloaded;
    struct td_error err;
    bool ok = td_reload(reload->store, &restorer, &reload->origins, trace,
                        file ? td_snapshot_bytes(file) : TD_NO_BYTES, &reloaded, &err);
    td_progress_end(&progress);
    if (!ok)
        return td_report_error(settings, name, &err);
    print_result(settings, name, &reloaded);
    cJSON_Delete(reloaded.json);
    return TD_EXIT_DONE;
}

static enum td_exit reload_operand(const struct td_settings *settings, const char *operand,
                                   void *context)
{
    struct reload *reload = context;
    struct td_error err;
    bool is_file = g_str_equal(operand, "-") || g_file_test(operand, G_FILE_TEST_EXISTS);
    g_autoptr(td_snapshot) file = is_file ? td_input_open(settings, operand, &err) : NULL;
    if (is_file && !file)
        return td_report_error(settings, operand, &err);

    g_autoptr(GArray) found =
        file ? td_reload_find_file(reload->store, td_snapshot_bytes(file), &err)
             : td_reload_find_key(reload->store, operand, &err);
    if (!found)
        return td_report_error(settings, operand, &err);
    return reload_trace(reload, operand, &g_array_index(found, struct td_stored_trace, 0), file);
}

static enum td_exit reload_outdated(struct reload *reload)
{
    const struct td_settings *settings = reload->settings;
    struct td_error err;
    unsigned left_out;
    g_autoptr(GArray) traces =
        td_reload_find_outdated(reload->store, &settings->labels, settings->all, &left_out, &err);
    if (!traces)
        return td_report_error(settings, NULL, &err);
    if (!traces->len && !left_out && !settings->json)
        td_print_line("No trace is from a decoder before %d.", TD_DECODER_VERSION);

    enum td_exit worst = TD_EXIT_DONE;
    for (unsigned i = 0; i < traces->len; i++) {
        const struct td_stored_trace *trace = &g_array_index(traces, struct td_stored_trace, i);
        g_autofree char *name = g_strdup_printf("%" PRId64, trace->trace_id);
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
    /* A trace is shared by the projects that sent it, so naming one does no harm. */
    size_t other_labels = settings->labels.count - (settings->project != NULL);
    return settings->outdated || !other_labels ||
           td_fail(err, TD_E_USAGE,
                   "a reload changes no label; label flags only narrow --outdated");
}

enum td_exit td_command_reload(const struct td_settings *settings)
{
    struct td_error err;
    struct td_kafka_config kafka;
    struct reload reload = {.settings = settings,
                            .store = td_store_new(settings->database_url),
                            .origins = {.kafka = &kafka}};
    enum td_exit status;
    if (!td_settings_kafka(settings, &kafka, &err) || !check_selection(settings, &err) ||
        !td_settings_archive(settings, &reload.archive, &err))
        status = td_report_error(settings, NULL, &err);
    else if (settings->outdated)
        status = reload_outdated(&reload);
    else
        status = td_each_file(settings, reload_operand, &reload);
    td_origin_reader_close(&reload.origins);
    td_archive_free(reload.archive);
    td_store_free(reload.store);
    td_settings_kafka_clear(&kafka);
    return status;
}
