/* Every address that the server answers. */
#ifndef TD_SERVER_ROUTES_H
#define TD_SERVER_ROUTES_H

#include "server/http/route.h"
#include "server/jobs/jobs.h"

extern const struct td_route td_routes[]; /* ended by a NULL method */
extern const struct td_job_kind td_job_kinds[];

#endif
