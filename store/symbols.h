/* Symbols by build id: storing them, and answering the codec's lookups.
 *
 * A load and an addition can run at once, and the load may look its frames up just too early.
 * So a load records which version of each build id answered it, and holds a lock from its lookup
 * to its commit that blocks nobody. After an addition, td_symbols_await_loads waits for those who
 * hold that lock; then td_traces_out_of_date (resolve.h) finds every trace that needs the new
 * symbols, even if an earlier addition was interrupted, and td_traces_to_unwind (binaries.h) those
 * that only a reload helps.
 *
 * One thread at a time per connection. */
#ifndef TD_STORE_SYMBOLS_H
#define TD_STORE_SYMBOLS_H

#include "codec/core/pipeline.h"
#include "store/binaries.h"

#include <cJSON.h>

enum td_addition {
    TD_SYMBOLS_ADDED,
    TD_SYMBOLS_IMPROVED,
    TD_SYMBOLS_UNCHANGED,
    TD_SYMBOLS_KEPT, /* it would have improved what is not this project's */
};

/* In a transaction of its own. Of what is stored under the same build id, it replaces the
 * functions if it has more, the layout if it knows it better, and the parts that it has more of.
 * A `project` may do that only to its own. With NULL, what it changes is no project's any more. */
bool td_symbols_add(PGconn *db, const char *project, const char *path,
                    const struct td_symbol_file *file, const struct td_decode_options *options,
                    enum td_addition *result, struct td_error *err);

bool td_symbols_await_loads(PGconn *db, struct td_error *err);

/* Answers all of a trace's lookups, inside the transaction that writes its frames. */
bool td_symbols_find(struct td_binaries *binaries, struct td_lookup *lookups, size_t count,
                     struct td_arena *arena, struct td_error *err);

/* For a decoder whose rows are being copied over the same connection. */
struct td_stored_symbols {
    struct td_binaries binaries;
    struct td_step take_connection; /* runs before each query */
};

/* It borrows `symbols`. */
struct td_symbol_source td_stored_symbol_source(struct td_stored_symbols *symbols);

/* The rows of the view symbol_file, as a JSON array that the caller deletes. */
cJSON *td_symbols_list(PGconn *db, struct td_error *err);

#endif
