/* Asks whether PostgreSQL answers and accepts writes. An open connection does not show that: the
 * server may be frozen, cut off, or gone from behind a pooler.
 *
 * One thread at a time. */
#ifndef TD_STORE_PING_H
#define TD_STORE_PING_H

#include "base/error.h"

#include <stdatomic.h>

struct td_pinger;

/* It borrows `url`, connects on first use, and keeps the connection while it works. */
struct td_pinger *td_pinger_new(const char *url);
void td_pinger_free(struct td_pinger *pinger);

/* Gives up on the answer once `cancel` is set. */
bool td_ping(struct td_pinger *pinger, const atomic_bool *cancel, struct td_error *err);

#endif
