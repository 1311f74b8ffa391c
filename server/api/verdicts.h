/* GET /api/v1/verdicts/ID: a stored judgement in any format. */
#ifndef TD_SERVER_API_VERDICTS_H
#define TD_SERVER_API_VERDICTS_H

#include "server/http/response.h"

td_handler td_api_verdict;

#endif
