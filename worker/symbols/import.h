/* Stores the symbols of files and folders, and then gives them to the traces that lacked them.
 *
 * It goes on after a bad file or trace, and stops at an outage. One thread at a time. */
#ifndef TD_WORKER_SYMBOLS_IMPORT_H
#define TD_WORKER_SYMBOLS_IMPORT_H

#include "codec/decode.h"
#include "store/store.h"
#include "transport/archive.h"

struct td_imported_file {
    const char *path;
    const char *status;   /* added, improved, unchanged, or skipped for lack of a build id */
    const char *build_id; /* NULL if skipped */
    size_t symbols;
    const char *damage; /* why a section was left out, or NULL */
};

struct td_import_request {
    char *const *paths; /* of ELF files, kallsyms and folders */
    size_t path_count;
    const char *kernel_build_id; /* for kallsyms; NULL looks beside the file */
    const struct td_decode_options *options;
    struct td_archive *archive; /* for what a trace no longer has in the database; or NULL */

    /* Told of each step as it ends. `path` is NULL for a failure that is no file's. */
    void (*on_file)(void *context, const struct td_imported_file *file);
    /* `to_reload` has the ids (int64_t) of those that only a reload can unwind, or is NULL. */
    void (*on_traces_updated)(void *context, unsigned count, const GArray *to_reload);
    /* Of traces whose defined metrics need events that are absent. */
    void (*on_pending)(void *context, unsigned count);
    void (*on_failure)(void *context, const char *path, const struct td_error *err);
    void *context;
};

/* Finding nothing to store is a failure too. */
void td_import_symbols(struct td_store *store, const struct td_import_request *request);

#endif
