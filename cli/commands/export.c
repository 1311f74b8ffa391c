#include "export/export.h"
#include "base/output_file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/s3.h"
#include "worker/repair/restore.h"

#include <inttypes.h>
#include <unistd.h>

static void print_note(G_GNUC_UNUSED void *context, const char *text)
{
    g_autofree char *printable = td_printable(text);
    fprintf(stderr, "tracedock: %s\n", printable);
}

static bool restore(void *restorer, PGconn *db, int64_t trace_id, const char *view,
                    struct td_error *err)
{
    struct td_detail_source source = td_restorer_source(restorer);
    bool restored = false;
    bool ok = td_detail_restore(db, trace_id, view, &source, &restored, err);
    if (restored)
        fprintf(stderr, "tracedock: restored the detail of trace %" PRId64 " from the archive\n",
                trace_id);
    return ok;
}

static bool write_export(FILE *out, const void *export, struct td_error *err)
{
    return td_export_write(export, out, err);
}

static bool run(const struct td_settings *settings, struct td_error *err)
{
    const char *path = g_strcmp0(settings->output, "-") == 0 ? NULL : settings->output;
    const char *format_name =
        settings->view && !settings->format && !path ? "csv" : settings->format;
    const struct td_export_format *format = td_export_format(format_name, path, err);
    if (!format)
        return false;
    if (format->is_binary && !path && isatty(STDOUT_FILENO))
        return td_fail(err, TD_E_USAGE, "%s is binary; give --output FILE", format->name);
    const char *operand = settings->operands->len ? settings->operands->pdata[0] : NULL;
    g_autofree char *trace = operand ? td_input_key(settings, operand, err) : NULL;
    g_autoptr(td_archive) archive = NULL;
    if ((operand && !trace) || !td_settings_archive(settings, &archive, err))
        return false;

    struct td_restorer restorer = {archive, td_settings_decode_options(settings)};
    struct td_export_request request = {.format = format,
                                        .trace = trace,
                                        .labels = &settings->labels,
                                        .baseline = settings->baseline,
                                        .view = settings->view,
                                        .event = settings->event,
                                        .process = settings->process,
                                        .restore = archive ? restore : NULL,
                                        .note = print_note,
                                        .context = &restorer};
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    /* The data comes first, so that an export that finds none leaves an earlier file alone. */
    g_autoptr(td_export) export = td_export_open(store, &request, err);
    if (!export)
        return false;
    return path ? td_write_output_file(path, write_export, export, err)
                : td_export_write(export, stdout, err);
}

enum td_exit td_command_export(const struct td_settings *settings)
{
    struct td_error err;
    return run(settings, &err) ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
