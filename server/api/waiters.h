/* The requests that wait for an upload's outcome. They take turns to ask the database on behalf of
 * all, so that any number of them cost one short query a tick, and hold no connection between.
 * Safe on any thread. */
#ifndef TD_SERVER_WAITERS_H
#define TD_SERVER_WAITERS_H

#include "server/http/request.h"

struct td_waiters;

struct td_waiters *td_waiters_new(void);
void td_waiters_free(struct td_waiters *waiters);

/* Returns once the upload has an outcome, at the monotonic deadline, or if the request is
 * abandoned. The request must hold no store. An outage of the database is waited out. */
void td_waiters_wait(struct td_waiters *waiters, struct td_request *request, const char *upload_id,
                     int64_t deadline);

#endif
