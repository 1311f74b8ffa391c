/* Every address that the server answers. */
#ifndef TD_SERVER_ROUTES_H
#define TD_SERVER_ROUTES_H

#include "server/http/route.h"

extern const struct td_route td_routes[]; /* ended by a NULL method */

td_error_page td_show_error;

#endif
