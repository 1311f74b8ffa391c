/* The pages that list a project's things. */
#ifndef TD_SERVER_OVERVIEW_H
#define TD_SERVER_OVERVIEW_H

#include "server/http/response.h"

/* The start of each list: of the project, or with `build` of that. With `list`, more of that one.
 */
td_handler td_overview_page;

td_handler td_metrics_page;

#endif
