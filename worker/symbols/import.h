/* Stores the symbols of files and folders, and then gives them to the traces that lacked them.
 *
 * It goes on after a bad file or trace, and stops at an outage. One thread at a time. */
#ifndef TD_WORKER_SYMBOLS_IMPORT_H
#define TD_WORKER_SYMBOLS_IMPORT_H

#include "base/json.h"
#include "codec/decode.h"
#include "store/store.h"
#include "transport/archive.h"

struct td_imported_file {
    const char *path;
    const char *status;   /* as enum td_addition, or skipped for lack of a build id */
    const char *build_id; /* NULL if skipped */
    size_t symbols;
    const char *damage; /* why a section was left out, or NULL */
};

void td_fill_imported_json(cJSON *json, const struct td_imported_file *file);

#define TD_PENDING_WARNING                                                                       \
    "traces whose defined metrics are pending, since their events are not in the database: %u; " \
    "run `tracedock metrics backfill` with --archive"

/* A file from a project's token. It replaces only symbols that this project stored, and reloads no
 * trace. All traces get its names, but only this project's are counted and told of. */
struct td_sent_symbols {
    const char *project;
    const char *name; /* is never opened */
    struct td_bytes bytes;
    void (*on_foreign_failure)(void *context, const struct td_error *err);
};

struct td_import_request {
    const struct td_sent_symbols *sent; /* in place of paths; or NULL */
    char *const *paths;                 /* of ELF files, kallsyms and folders */
    size_t path_count;
    const char *kernel_build_id; /* for kallsyms; NULL looks beside the file */
    const struct td_decode_options *options;
    struct td_archive *archive; /* for what a trace no longer has in the database; or NULL */

    /* Told of each step as it ends. `path` is NULL for a failure that is no file's. */
    void (*on_file)(void *context, const struct td_imported_file *file);
    /* `to_reload` has the ids (int64_t) of those that only a reload can unwind. */
    void (*on_traces_updated)(void *context, unsigned count, const GArray *to_reload);
    /* Of traces whose defined metrics need events that are absent. */
    void (*on_pending)(void *context, unsigned count);
    void (*on_failure)(void *context, const char *path, const struct td_error *err);
    void *context;
};

/* Finding nothing to store is a failure too. */
void td_import_symbols(struct td_store *store, const struct td_import_request *request);

#endif
