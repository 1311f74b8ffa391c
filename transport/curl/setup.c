#include "transport/curl/setup.h"

bool td_curl_start(struct td_error *err)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           td_fail(err, TD_E_SYSTEM, "cannot start libcurl");
}

void td_curl_set_url(CURL *curl, const char *url)
{
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tracedock/" TD_VERSION);
}
