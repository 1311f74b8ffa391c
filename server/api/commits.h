/* POST /api/v1/commits, as `commits add`. */
#ifndef TD_SERVER_API_COMMITS_H
#define TD_SERVER_API_COMMITS_H

#include "server/jobs/answer.h"

td_handler td_api_commits;
td_answer_writer td_commits_job;

#endif
