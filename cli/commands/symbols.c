#include "store/symbols.h"
#include "cli/input.h"
#include "cli/output.h"
#include "store/version.h"
#include "store/resolve.h"

#include <errno.h>
#include <fts.h>

struct adding {
    const struct td_settings *settings;
    PGconn *db;
    GPtrArray *build_ids;
    enum td_exit worst;
};

static void report_failure(struct adding *adding, const char *path, const struct td_error *err)
{
    enum td_exit status = td_report_error(adding->settings, path, err);
    adding->worst = MAX(adding->worst, status);
}

static bool can_go_on(const struct adding *adding)
{
    return adding->worst != TD_EXIT_UNREACHABLE;
}

static void report_file(const struct adding *adding, const char *path, const char *status,
                        const struct td_symbol_file *file)
{
    size_t count = file->functions.count + file->plt.count;
    if (!adding->settings->json) {
        td_print_line("%-9s  %-40s  %8zu  %s", status,
                      file->build_id ? file->build_id : "(no build id)", count, path);
        return;
    }
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "status", status);
    cJSON_AddStringToObject(json, "build_id", file->build_id);
    cJSON_AddNumberToObject(json, "symbols", (double)count);
    g_autoptr(cJSON) with_file = td_json_with_file(path, json);
    td_print_json(with_file);
}

static bool is_build_id(const char *text)
{
    return g_regex_match_simple("^([[:xdigit:]]{2}){8,32}$", text, G_REGEX_DOLLAR_ENDONLY, 0);
}

/* From the flag, from the kernel's notes, or from a folder's name as in perf's cache. */
static const char *kernel_build_id(const struct td_settings *settings, const char *path,
                                   struct td_arena *arena)
{
    if (settings->kernel_build_id)
        return settings->kernel_build_id;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute), *name = g_path_get_basename(folder);
    g_autofree char *notes_path =
        g_build_filename(g_str_equal(folder, "/proc") ? "/sys/kernel" : folder, "notes", NULL);
    g_autofree char *notes = NULL;
    size_t size = 0;
    if (g_file_get_contents(notes_path, &notes, &size, NULL))
        return td_notes_build_id(arena, td_bytes(notes, size), false);
    bool in_cache = g_str_has_suffix(absolute, "/kallsyms") && is_build_id(name) &&
                    strstr(folder, "/[kernel.kallsyms]/");
    return in_cache ? (const char *)td_arena_copy(arena, td_str(name)).data : NULL;
}

static bool read_kallsyms(const struct td_settings *settings, const char *path,
                          struct td_bytes bytes, struct td_symbol_file *file, struct td_error *err)
{
    /* Files in /proc claim to be empty, so they cannot be mapped. */
    g_autofree char *text = NULL;
    if (!bytes.size && g_file_get_contents(path, &text, &bytes.size, NULL))
        bytes.data = (const uint8_t *)text;
    if (!td_kallsyms_read(bytes, file, err))
        return false;
    file->build_id = kernel_build_id(settings, path, &file->arena);
    return file->build_id ||
           td_fail(err, TD_E_USAGE,
                   "kallsyms does not say which kernel it is from: give --kernel-build-id, or put "
                   "a copy of the device's /sys/kernel/notes beside it");
}

/* Of the files in a folder, those that hold no symbols are passed over. */
static bool add_file(struct adding *adding, const FTSENT *entry, struct td_symbol_file *file,
                     struct td_error *err)
{
    static const char *const statuses[] = {[TD_SYMBOLS_ADDED] = "added",
                                           [TD_SYMBOLS_IMPROVED] = "improved",
                                           [TD_SYMBOLS_UNCHANGED] = "unchanged"};
    const char *path = entry->fts_path;
    bool named = entry->fts_level == FTS_ROOTLEVEL;
    if (!named && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autoptr(GMappedFile) input = td_input_open(adding->settings, path, err);
    if (!input)
        return false;
    struct td_bytes bytes = td_mapped_bytes(input);
    bool is_elf = td_elf_recognise(bytes);
    if (!is_elf && !named && !g_str_equal(entry->fts_name, "kallsyms"))
        return true;
    if (is_elf ? !td_elf_read(bytes, file, err)
               : !read_kallsyms(adding->settings, path, bytes, file, err))
        return false;
    if (!file->build_id && named)
        return td_fail(err, TD_E_MALFORMED,
                       "it has no build id to match recordings by; link it with -Wl,--build-id");
    if (!file->build_id) {
        report_file(adding, path, "skipped", file);
        return true;
    }

    enum td_addition result;
    if (!td_symbols_add(adding->db, path, file, &result, err))
        return false;
    g_ptr_array_add(adding->build_ids, g_strdup(file->build_id));
    report_file(adding, path, statuses[result], file);
    return true;
}

static void visit(struct adding *adding, const FTSENT *entry)
{
    struct td_error err;
    struct td_heap *heap = td_heap_new(adding->settings->max_memory);
    struct td_symbol_file file = td_symbol_file_make(heap);
    bool ok = entry->fts_info == FTS_DNR
                  ? td_fail(&err, TD_E_USAGE, "cannot read it: %s", g_strerror(entry->fts_errno))
                  : add_file(adding, entry, &file, &err);
    td_heap_free(heap);
    if (!ok)
        report_failure(adding, entry->fts_path, &err);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Inside a folder, links to files are followed and links to folders are not. */
static void add_path(struct adding *adding, char *path)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_entries);
    if (!walk) {
        struct td_error err;
        td_fail(&err, TD_E_USAGE, "cannot read it: %s", g_strerror(errno));
        report_failure(adding, path, &err);
        return;
    }
    for (const FTSENT *entry; can_go_on(adding) && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            visit(adding, entry);
    fts_close(walk);
}

static void update_traces(struct adding *adding)
{
    struct td_error err;
    g_autoptr(GArray) ids = td_symbols_await_loads(adding->db, &err)
                                ? td_traces_out_of_date(adding->db, adding->build_ids, &err)
                                : NULL;
    if (!ids) {
        report_failure(adding, NULL, &err);
        return;
    }
    struct td_decode_options options = td_settings_decode_options(adding->settings);
    unsigned updated = 0;
    for (size_t i = 0; i < ids->len && can_go_on(adding); i++) {
        bool changed = false;
        if (!td_trace_resolve(adding->db, g_array_index(ids, int64_t, i), &options, &changed, &err))
            report_failure(adding, NULL, &err);
        updated += changed;
    }
    td_print_line(adding->settings->json ? "{\"traces_updated\":%u}" : "Traces updated: %u.",
                  updated);
}

static enum td_exit add(const struct td_settings *settings, PGconn *db)
{
    g_autoptr(GPtrArray) build_ids = g_ptr_array_new_with_free_func(g_free);
    struct adding adding = {settings, db, build_ids, TD_EXIT_DONE};
    for (size_t i = 1; i < settings->operands->len && can_go_on(&adding); i++)
        add_path(&adding, settings->operands->pdata[i]);
    if (build_ids->len && can_go_on(&adding))
        update_traces(&adding);
    if (build_ids->len || adding.worst != TD_EXIT_DONE)
        return adding.worst;
    struct td_error err;
    td_fail(&err, TD_E_NOT_FOUND, "found no ELF file with a build id, and no kallsyms");
    return td_report_error(settings, NULL, &err);
}

static enum td_exit list(const struct td_settings *settings, PGconn *db)
{
    struct td_error err;
    g_autoptr(cJSON) files = td_symbols_list(db, &err);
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
    return !settings->kernel_build_id || is_build_id(settings->kernel_build_id) ||
           td_fail(err, TD_E_USAGE, "--kernel-build-id takes 8 to 32 bytes in hex");
}

enum td_exit td_command_symbols(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(PGconn) db =
        check_call(settings, &err) ? td_db_connect(settings->database_url, &err) : NULL;
    if (!db || !td_check_schema(db, &err))
        return td_report_error(settings, NULL, &err);
    return settings->operands->len > 1 ? add(settings, db) : list(settings, db);
}
