/* GET /api/v1/openapi.json */
#ifndef TD_SERVER_API_DESCRIPTION_H
#define TD_SERVER_API_DESCRIPTION_H

#include "server/http/response.h"

td_handler td_api_description;

#endif
