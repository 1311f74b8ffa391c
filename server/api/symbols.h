/* POST /api/v1/symbols, as `symbols add` with one file. */
#ifndef TD_SERVER_API_SYMBOLS_H
#define TD_SERVER_API_SYMBOLS_H

#include "server/jobs/answer.h"

td_precheck td_api_symbols_check;
td_handler td_api_symbols;
td_answer_writer td_symbols_job;

#endif
