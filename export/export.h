/* A trace's or a build's profile, timeline or view, in one of the formats that other tools read.
 *
 * Finding the data and writing it are two steps, so that the caller can report a failure before it
 * has opened a file or begun a reply. One thread at a time. */
#ifndef TD_EXPORT_EXPORT_H
#define TD_EXPORT_EXPORT_H

#include "store/labels.h"
#include "store/store.h"

#include <stdio.h>

struct td_export;

struct td_export_format {
    const char *name;
    const char *endings[4]; /* of file names */
    bool (*write)(FILE *out, const struct td_export *export, struct td_error *err);
    bool is_binary, can_compare, is_timeline, is_view;
    bool has_lines; /* keeps the lines of one function apart */
};

/* The format of this name, or else the one that the file name ends in, or with neither the default.
 * Fails with TD_E_USAGE if there is none such. */
const struct td_export_format *td_export_format(const char *name, const char *file_name,
                                                struct td_error *err);

/* Everything is borrowed until the export is freed. */
struct td_export_request {
    const struct td_export_format *format;
    const char *trace;              /* as for td_select_trace; NULL for the label `build` */
    const struct td_labels *labels; /* that the traces must have */
    const char *baseline;           /* a build to compare with, or NULL */
    const char *view;               /* of schema tracedock, for CSV; or NULL */
    const char *event, *process;    /* as in td_stack_filter */

    /* Brings back what a trace lacks of a view, outside any transaction; may be NULL. */
    bool (*restore)(void *context, PGconn *db, int64_t trace_id, const char *view,
                    struct td_error *err);

    /* Gets what the reader should know, and the format has no place for. */
    void (*note)(void *context, const char *text);
    void *context;
};

/* Finds the data. The store is the export's to use until that is freed. */
struct td_export *td_export_open(struct td_store *store, const struct td_export_request *request,
                                 struct td_error *err);

/* Once. A failed write shows in ferror(out). */
bool td_export_write(const struct td_export *export, FILE *out, struct td_error *err);

void td_export_free(struct td_export *export);
typedef struct td_export td_export;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_export, td_export_free)

#endif
