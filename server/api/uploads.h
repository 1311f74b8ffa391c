/* The routes that take a file in, tell what became of it, and give it back. docs/uploading.md
 * describes them. */
#ifndef TD_SERVER_UPLOADS_H
#define TD_SERVER_UPLOADS_H

#include "server/http/response.h"

td_precheck td_api_upload_check;
td_handler td_api_upload, td_api_upload_state, td_api_original;

#endif
