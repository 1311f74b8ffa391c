/* Who asks, and whether they may: tokens, projects, rates and requests from other sites. */
#ifndef TD_SERVER_ACCESS_H
#define TD_SERVER_ACCESS_H

#include "server/http/exchange.h"

/* Refuses what another site made a browser send, unless it only reads. */
bool td_check_site(const struct td_exchange *exchange, struct td_error *err);

/* Finds the request's token, if it has one. Fails if that is wrong, or asks too often. */
bool td_authenticate(struct td_exchange *exchange, struct td_error *err);

/* Fails if the token has been removed since. The request does not count again. */
bool td_recheck_token(struct td_exchange *exchange, struct td_error *err);

/* Chooses the project, and fails unless the route is allowed there. */
bool td_authorize(struct td_exchange *exchange, struct td_error *err);

#endif
