/* The parts of binaries (codec/core/symbol_source.h) by build id: storing them in compressed
 * pieces, and giving them to a trace as mapped spool files. symbols.h has the protocol between a
 * load and an addition. One thread at a time per connection. */
#ifndef TD_STORE_BINARIES_H
#define TD_STORE_BINARIES_H

#include "codec/symbols/symbol_file.h"
#include "store/db.h"

/* Stores whichever parts `file` has more of, in the transaction that has locked this row of
 * store.symbol_file. If that `changed` anything, the caller must raise the row's version. */
bool td_binaries_add(PGconn *db, const char *file_id, const struct td_symbol_file *file,
                     const struct td_decode_options *options, bool *changed, struct td_error *err);

/* The parts that one trace has open, in the transaction that writes its frames. */
struct td_binaries {
    PGconn *db;
    int64_t trace_id;                        /* that the use is recorded for; 0 records none */
    const struct td_decode_options *options; /* whose `symbols` are asked for what is not stored */
    GPtrArray *open;                         /* of GMappedFile; NULL at first */
};

/* A symbol source's `open`, with a struct td_binaries as its context. It records in
 * store.symbol_use which version the trace got. */
bool td_binaries_open(void *context, struct td_bytes build_id, enum td_binary_part part,
                      struct td_bytes *elf, struct td_error *err);

/* Once for each trace, when it is done. */
void td_binaries_close(struct td_binaries *binaries);

/* The ids (int64_t), oldest first, of the traces with detail that were unwound without what is now
 * stored for one of these build ids (strings). The caller frees the array. */
GArray *td_traces_to_unwind(PGconn *db, const GPtrArray *build_ids, struct td_error *err);

#endif
