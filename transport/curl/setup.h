/* What all our requests through libcurl have in common. */
#ifndef TD_CURL_SETUP_H
#define TD_CURL_SETUP_H

#include "base/error.h"

#include <curl/curl.h>

/* Call it before any other thread exists. It may be repeated. */
bool td_curl_start(struct td_error *err);

/* The request goes there and through no proxy, whatever the environment says. It may then be made
 * on any thread. */
void td_curl_set_url(CURL *curl, const char *url);

#endif
