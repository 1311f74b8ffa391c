/* The page of a metric's history. */
#ifndef TD_SERVER_HISTORY_H
#define TD_SERVER_HISTORY_H

#include "server/http/response.h"

td_handler td_history_page;

#endif
