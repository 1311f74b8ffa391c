/* Reads a stored trace back into the codec's stack model (codec/model/stacks), on the heap of
 * `trace`. Both calls need one transaction that keeps writers out. One thread. */
#ifndef TD_STORE_STACK_MODEL_H
#define TD_STORE_STACK_MODEL_H

#include "codec/model/stacks/stacks.h"
#include "store/db.h"

/* Its locations and stacks. Stacks keep their callchain ids. */
bool td_store_read_stacks(PGconn *db, const char *trace_id, struct td_trace *trace,
                          struct td_error *err);

/* What was sampled and allocated in them. */
bool td_store_read_sums(PGconn *db, const char *trace_id, struct td_trace *trace,
                        struct td_error *err);

#endif
