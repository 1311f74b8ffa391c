#include "store/symbols.h"
#include "cli/output.h"
#include "cli/s3.h"
#include "worker/symbols/import.h"
#include "worker/symbols/kernel.h"

#include <inttypes.h>

static const char reload_command[] = "tracedock reload --outdated";

struct printer {
    const struct td_settings *settings;
    enum td_exit worst;
};

static void print_failure(void *context, const char *path, const struct td_error *err)
{
    struct printer *printer = context;
    enum td_exit status = td_report_error(printer->settings, path, err);
    printer->worst = MAX(printer->worst, status);
}

static void print_file(void *context, const struct td_imported_file *file)
{
    const struct printer *printer = context;
    if (file->damage)
        td_print_warning(file->path, "%s; names, callers or lines may be missing", file->damage);
    if (!printer->settings->json) {
        td_print_line("%-9s  %-40s  %8zu  %s", file->status,
                      file->build_id ? file->build_id : "(no build id)", file->symbols, file->path);
        return;
    }
    g_autoptr(cJSON) json = cJSON_CreateObject();
    td_fill_imported_json(json, file);
    td_print_json(json);
}

static void print_updated_json(unsigned count, const GArray *to_reload)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "traces_updated", count);
    if (to_reload->len) {
        td_json_add_ids(json, "traces_to_reload", (const int64_t *)to_reload->data, to_reload->len);
        cJSON_AddStringToObject(json, "command", reload_command);
    }
    td_print_json(json);
}

static void print_updated(unsigned count, const GArray *to_reload)
{
    td_print_line("Traces updated: %u.", count);
    if (!to_reload->len)
        return;
    g_autoptr(GString) ids = g_string_new(NULL);
    for (unsigned i = 0; i < to_reload->len; i++)
        g_string_append_printf(ids, " %" PRId64, g_array_index(to_reload, int64_t, i));
    td_print_line("Traces that were unwound without these binaries:%s", ids->str);
    td_print_line(
        "For their callers run `%s`, or `tracedock reload FILE` for one that `ingest` loaded.",
        reload_command);
}

static void print_traces_updated(void *context, unsigned count, const GArray *to_reload)
{
    const struct printer *printer = context;
    (printer->settings->json ? print_updated_json : print_updated)(count, to_reload);
}

static void print_pending(G_GNUC_UNUSED void *context, unsigned count)
{
    td_print_warning("symbols", TD_PENDING_WARNING, count);
}

static enum td_exit add(const struct td_settings *settings, struct td_store *store)
{
    struct td_error err;
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err))
        return td_report_error(settings, NULL, &err);
    struct printer printer = {settings, TD_EXIT_DONE};
    struct td_decode_options options = td_settings_decode_options(settings);
    struct td_import_request request = {.paths = (char **)settings->operands->pdata + 1,
                                        .path_count = settings->operands->len - 1,
                                        .kernel_build_id = settings->kernel_build_id,
                                        .options = &options,
                                        .archive = archive,
                                        .on_file = print_file,
                                        .on_traces_updated = print_traces_updated,
                                        .on_pending = print_pending,
                                        .on_failure = print_failure,
                                        .context = &printer};
    td_import_symbols(store, &request);
    return printer.worst;
}

static enum td_exit list(const struct td_settings *settings, struct td_store *store)
{
    struct td_error err;
    g_autoptr(cJSON) files =
        td_store_check(store, &err) ? td_symbols_list(td_store_db(store), &err) : NULL;
    if (!files)
        return td_report_error(settings, NULL, &err);
    if (!files->child && !settings->json)
        td_print_line("No symbols yet.");
    const cJSON *file = NULL;
    cJSON_ArrayForEach(file, files) {
        if (settings->json)
            td_print_json(file);
        else
            td_print_line("%-40s  %-8s  %8.0f  %s", td_json_text(file, "build_id"),
                          td_json_text(file, "source"),
                          cJSON_GetNumberValue(cJSON_GetObjectItem(file, "symbols")),
                          td_json_text(file, "path"));
    }
    return TD_EXIT_DONE;
}

static bool check_call(const struct td_settings *settings, struct td_error *err)
{
    if (!g_str_equal(settings->operands->pdata[0], settings->operands->len > 1 ? "add" : "list"))
        return td_fail(err, TD_E_USAGE, "symbols takes add PATH... or list");
    return td_check_kernel_build_id(settings->kernel_build_id, err);
}

enum td_exit td_command_symbols(const struct td_settings *settings)
{
    struct td_error err;
    if (!check_call(settings, &err))
        return td_report_error(settings, NULL, &err);
    g_autoptr(td_store) store = td_store_new(settings->database_url);
    return settings->operands->len > 1 ? add(settings, store) : list(settings, store);
}
