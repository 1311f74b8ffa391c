/* Streams the rows that a view has of some traces or runs, as CSV with a header. One row is in
 * memory at a time. One thread at a time per connection. */
#ifndef TD_STORE_VIEW_CSV_H
#define TD_STORE_VIEW_CSV_H

#include "store/select.h"

#include <stdio.h>

struct td_view_csv;

/* For the view of this name in schema tracedock, and `files` from td_select_build_files, or from
 * td_select_trace. Fails with TD_E_USAGE if there is no such view, or it has neither a trace_id
 * nor a run_id. `db` is borrowed. */
struct td_view_csv *td_view_csv_new(PGconn *db, const char *view, const GArray *files,
                                    struct td_error *err);

/* The ids (int64_t) of the traces whose detail it may read. */
const GArray *td_view_csv_traces(const struct td_view_csv *csv);

/* Begins the transaction that reads. Fails as td_detail_check if a trace lacks the view's rows. */
bool td_view_csv_begin(const struct td_view_csv *csv, struct td_error *err);

/* Writes, and ends that transaction. A failed write shows in ferror(out). */
bool td_view_csv_write(const struct td_view_csv *csv, FILE *out, struct td_error *err);

void td_view_csv_free(struct td_view_csv *csv);
typedef struct td_view_csv td_view_csv;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_view_csv, td_view_csv_free)

#endif
