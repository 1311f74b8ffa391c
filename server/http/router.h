/* From a request's first line to its route, subject and parameters. */
#ifndef TD_SERVER_ROUTER_H
#define TD_SERVER_ROUTER_H

#include "server/http/exchange.h"

/* Sets the path and the root, even if it then fails. */
bool td_find_route(struct td_exchange *exchange, struct td_error *err);

/* Fails if there is one that the route does not list. */
bool td_check_parameters(const struct td_exchange *exchange, struct td_error *err);

/* The methods that the path has, for Allow. The caller frees the text. */
char *td_allowed_methods(const struct td_exchange *exchange);

#endif
