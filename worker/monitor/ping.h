/* Asks whether PostgreSQL answers. An open connection does not show that: the server may be frozen,
 * cut off, or gone from behind a pooler. */
#ifndef TD_MONITOR_PING_H
#define TD_MONITOR_PING_H

#include "store/db.h"

#include <stdatomic.h>

/* Keeps a connection in `*db` from call to call, which starts as NULL and which the caller
 * finishes. Gives up on the answer once `cancel` is set. */
bool td_ping(PGconn **db, const char *url, const atomic_bool *cancel, struct td_error *err);

#endif
