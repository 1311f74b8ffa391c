/* The page of a stored verdict. No state. */
#ifndef TD_SERVER_VERDICT_H
#define TD_SERVER_VERDICT_H

#include "server/http/response.h"

td_handler td_verdict_page;

#endif
