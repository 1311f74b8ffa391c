/* Gives loaded traces the symbols that were added after them. One thread at a time per
 * connection; several processes may work on the same traces. */
#ifndef TD_RESOLVE_H
#define TD_RESOLVE_H

#include "codec/decode.h"
#include "store/db.h"

/* The ids (int64_t), newest first, of the traces with detail that have not seen the latest symbols
 * of one of these build ids (strings). The caller frees the array. */
GArray *td_traces_out_of_date(PGconn *db, const GPtrArray *build_ids, struct td_error *err);

/* Names a trace's stacks again, and remakes what is summed by their names and its count of
 * unresolved frames, in one transaction. The result is what a load would give now. */
bool td_trace_resolve(PGconn *db, int64_t trace_id, const struct td_decode_options *options,
                      bool *changed, struct td_error *err);

#endif
