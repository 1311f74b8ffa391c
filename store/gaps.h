/* Reads what the CPU profiles of stored traces lack, from their roll-ups. One thread at a time per
 * connection. */
#ifndef TD_STORE_GAPS_H
#define TD_STORE_GAPS_H

#include "codec/metrics/gaps.h"
#include "store/select.h"

/* Of `traces`, which are struct td_run_trace; the caller frees the result. `event` and `process`
 * narrow it unless they are NULL, and the second may have the wildcards * and ?. */
td_gaps *td_select_gaps(PGconn *db, const GArray *traces, const char *event, const char *process,
                        struct td_error *err);

#endif
