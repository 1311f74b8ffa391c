#include "worker/symbols/import.h"

#include "base/files/snapshot.h"
#include "store/binaries.h"
#include "store/definitions.h"
#include "store/membership.h"
#include "store/resolve.h"
#include "store/symbols.h"
#include "worker/repair/reload.h"
#include "worker/symbols/kernel.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>

struct import {
    const struct td_import_request *request;
    struct td_store *store;
    GPtrArray *build_ids; /* that were stored */
    bool met_failure, met_outage;
};

void td_fill_imported_json(cJSON *json, const struct td_imported_file *file)
{
    cJSON_AddStringToObject(json, "file", file->path);
    cJSON_AddStringToObject(json, "status", file->status);
    td_json_add_text_if_any(json, "build_id", file->build_id);
    cJSON_AddNumberToObject(json, "symbols", (double)file->symbols);
}

static void report_failure(struct import *import, const char *path, const struct td_error *err)
{
    import->met_failure = true;
    if (td_error_class(err->code) == TD_RETRY)
        import->met_outage = true;
    import->request->on_failure(import->request->context, path, err);
}

static void report_file(const struct import *import, const char *path, const char *status,
                        const struct td_symbol_file *file)
{
    struct td_imported_file imported = {.path = path,
                                        .status = status,
                                        .build_id = file->build_id,
                                        .symbols = file->functions.count + file->plt.count};
    if (file->damage.code != TD_OK)
        imported.damage = file->damage.message;
    import->request->on_file(import->request->context, &imported);
}

/* Spares a snapshot of each big file in a build's folder. */
static bool is_known_not_elf(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char start[16];
    size_t size = fread(start, 1, sizeof start, file);
    bool is_known = !ferror(file);
    fclose(file);
    return is_known && !td_elf_recognise(td_bytes(start, size));
}

static const char *project_of(const struct import *import)
{
    return import->request->sent ? import->request->sent->project : NULL;
}

static bool store_file(struct import *import, const char *path, const struct td_symbol_file *file,
                       struct td_error *err)
{
    static const char *const statuses[] = {[TD_SYMBOLS_ADDED] = "added",
                                           [TD_SYMBOLS_IMPROVED] = "improved",
                                           [TD_SYMBOLS_UNCHANGED] = "unchanged",
                                           [TD_SYMBOLS_KEPT] = "kept"};
    enum td_addition result;
    if (!td_symbols_add(td_store_db(import->store), project_of(import), path, file,
                        import->request->options, &result, err))
        return false;
    g_ptr_array_add(import->build_ids, g_strdup(file->build_id));
    report_file(import, path, statuses[result], file);
    return true;
}

static bool read_and_store(struct import *import, const char *path, struct td_bytes bytes,
                           bool named, struct td_symbol_file *file, struct td_error *err)
{
    const struct td_import_request *request = import->request;
    bool is_read = td_elf_recognise(bytes)
                       ? td_elf_read(bytes, &request->options->limits, file, err)
                       : td_kernel_symbols_import(request->sent ? NULL : path, bytes,
                                                  request->kernel_build_id, file, err);
    if (!is_read)
        return false;
    if (!file->build_id && named)
        return td_fail(err, TD_E_MALFORMED,
                       "it has no build id to match recordings by; link it with -Wl,--build-id");
    if (!file->build_id) {
        report_file(import, path, "skipped", file);
        return true;
    }
    td_binary_check_compression(&file->binary, &file->damage);
    return store_file(import, path, file, err);
}

static bool add_bytes(struct import *import, const char *path, struct td_bytes bytes, bool named,
                      struct td_error *err)
{
    struct td_heap *heap = td_heap_new(import->request->options->limits.max_memory);
    struct td_symbol_file file = td_symbol_file_make(heap);
    bool ok = read_and_store(import, path, bytes, named, &file, err);
    td_heap_free(heap);
    return ok;
}

/* Of the files in a folder, those that hold no symbols are passed over. */
static bool add_file(struct import *import, const FTSENT *entry, struct td_error *err)
{
    const char *path = entry->fts_path;
    bool named = entry->fts_level == FTS_ROOTLEVEL;
    if (!named && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    bool is_wanted = named || g_str_equal(entry->fts_name, "kallsyms");
    if (!is_wanted && is_known_not_elf(path))
        return true;
    const struct td_decode_options *options = import->request->options;
    g_autoptr(td_snapshot) input =
        td_snapshot_take_whole(path, options->spool_dir, options->limits.max_blob_size, err);
    return input && add_bytes(import, path, td_snapshot_bytes(input), named, err);
}

static void visit(struct import *import, const FTSENT *entry)
{
    struct td_error err;
    bool ok = entry->fts_info == FTS_DNR
                  ? td_fail(&err, TD_E_USAGE, "cannot read it: %s", g_strerror(entry->fts_errno))
                  : add_file(import, entry, &err);
    if (!ok)
        report_failure(import, entry->fts_path, &err);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Inside a folder, links to files are followed and links to folders are not. */
static void add_path(struct import *import, char *path)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_entries);
    if (!walk) {
        struct td_error err;
        td_fail(&err, TD_E_USAGE, "cannot read it: %s", g_strerror(errno));
        report_failure(import, path, &err);
        return;
    }
    for (const FTSENT *entry; !import->met_outage && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            visit(import, entry);
    fts_close(walk);
}

static struct td_restorer restorer_of(const struct import *import)
{
    return (struct td_restorer){import->request->archive, *import->request->options};
}

/* A trace that the archive lacks is only left undone, and the caller is told of it with the others.
 */
static void report_unless_missing(struct import *import, const struct td_error *err)
{
    if (td_error_class(err->code) != TD_MISSING)
        report_failure(import, NULL, err);
}

static bool reload_as_loaded(struct import *import, int64_t trace_id, struct td_error *err)
{
    g_autofree char *key = g_strdup_printf("%" PRId64, trace_id);
    g_autoptr(GArray) found = td_reload_find_key(import->store, key, err);
    if (!found)
        return false;
    const struct td_stored_trace *trace = &g_array_index(found, struct td_stored_trace, 0);
    struct td_restorer restorer = restorer_of(import);
    restorer.options.detail_on_demand = trace->on_demand;
    struct td_reloaded reloaded;
    if (!td_reload(import->store, &restorer, NULL, trace, TD_NO_BYTES, &reloaded, err))
        return td_fail_within(err, "trace %s", key);
    cJSON_Delete(reloaded.json);
    return true;
}

/* Unwinding needs the samples' stack memory, which only the original has. A reload names the stacks
 * too, so it comes first. Gives the traces that are left to reload. */
static GArray *unwind_traces(struct import *import, GArray *updated, struct td_error *err)
{
    g_autoptr(GArray) due = td_traces_to_unwind(td_store_db(import->store), import->build_ids, err);
    if (due && import->request->sent)
        return td_traces_of_project(td_store_db(import->store), due, project_of(import), err);
    if (!due || !import->request->archive)
        return g_steal_pointer(&due);
    GArray *left = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < due->len; i++) {
        int64_t trace_id = g_array_index(due, int64_t, i);
        bool is_tried = !import->met_outage;
        bool ok = is_tried && reload_as_loaded(import, trace_id, err);
        g_array_append_vals(ok ? updated : left, &trace_id, 1);
        if (is_tried && !ok)
            report_unless_missing(import, err);
    }
    return left;
}

static bool name_trace(struct import *import, int64_t trace_id, bool *changed, struct td_error *err)
{
    PGconn *db = td_store_db(import->store);
    struct td_restorer restorer = restorer_of(import);
    struct td_detail_source source = td_restorer_source(&restorer);
    if (!td_trace_resolve(db, trace_id, import->request->options, changed, err))
        return false;
    return !*changed || !restorer.archive || td_detail_backfill(db, trace_id, NULL, &source, err) ||
           td_error_class(err->code) == TD_MISSING;
}

static void name_own_traces(struct import *import, const GArray *ids, GArray *updated)
{
    for (guint i = 0; i < ids->len && !import->met_outage; i++) {
        int64_t trace_id = g_array_index(ids, int64_t, i);
        bool changed = false;
        struct td_error err;
        if (!name_trace(import, trace_id, &changed, &err))
            report_failure(import, NULL, &err);
        if (changed)
            g_array_append_val(updated, trace_id);
    }
}

static void name_foreign_traces(struct import *import, const struct td_sent_symbols *sent,
                                const GArray *ids)
{
    for (guint i = 0; i < ids->len && !import->met_outage; i++) {
        struct td_error err;
        if (name_trace(import, g_array_index(ids, int64_t, i), &(bool){false}, &err))
            continue;
        import->met_outage = td_error_class(err.code) == TD_RETRY;
        sent->on_foreign_failure(import->request->context, &err);
    }
}

static bool name_traces(struct import *import, GArray *updated, struct td_error *err)
{
    if (!td_store_check(import->store, err))
        return false;
    PGconn *db = td_store_db(import->store);
    g_autoptr(GArray) ids = td_traces_out_of_date(db, import->build_ids, err);
    if (!ids)
        return false;
    const struct td_sent_symbols *sent = import->request->sent;
    if (!sent) {
        name_own_traces(import, ids, updated);
        return true;
    }
    g_autoptr(GArray) own = td_traces_of_project(db, ids, sent->project, err);
    g_autoptr(GArray) foreign = own ? td_traces_not_of_project(db, ids, sent->project, err) : NULL;
    if (!foreign)
        return false;
    name_own_traces(import, own, updated);
    name_foreign_traces(import, sent, foreign);
    return true;
}

static bool tell_of_pending(const struct import *import, const GArray *updated,
                            struct td_error *err)
{
    g_autoptr(GArray) pending =
        td_traces_pending(td_store_db(import->store), updated, project_of(import), err);
    if (pending && pending->len)
        import->request->on_pending(import->request->context, pending->len);
    return pending != NULL;
}

static void update_traces(struct import *import)
{
    struct td_error err;
    g_autoptr(GArray) updated = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) to_reload = td_symbols_await_loads(td_store_db(import->store), &err)
                                      ? unwind_traces(import, updated, &err)
                                      : NULL;
    bool ok = to_reload && (import->met_outage || name_traces(import, updated, &err)) &&
              (import->met_outage || tell_of_pending(import, updated, &err));
    if (!ok)
        report_failure(import, NULL, &err);
    if (to_reload)
        import->request->on_traces_updated(import->request->context, updated->len, to_reload);
}

void td_import_symbols(struct td_store *store, const struct td_import_request *request)
{
    struct td_error err;
    if (!td_store_check(store, &err)) {
        request->on_failure(request->context, NULL, &err);
        return;
    }
    g_autoptr(GPtrArray) build_ids = g_ptr_array_new_with_free_func(g_free);
    struct import import = {.request = request, .store = store, .build_ids = build_ids};
    const struct td_sent_symbols *sent = request->sent;
    if (sent && !add_bytes(&import, sent->name, sent->bytes, true, &err))
        report_failure(&import, sent->name, &err);
    for (size_t i = 0; i < request->path_count && !import.met_outage; i++)
        add_path(&import, request->paths[i]);
    if (build_ids->len && !import.met_outage)
        update_traces(&import);
    if (!build_ids->len && !import.met_failure) {
        td_fail(&err, TD_E_NOT_FOUND, "found no ELF file with a build id, and no kallsyms");
        report_failure(&import, NULL, &err);
    }
}
