#include "server/http/reply.h"
#include "server/http/router.h"

enum {
    RETRY_AFTER_SECONDS = 5,
};

static const unsigned status_of_class[] = {
    [TD_REJECT] = 422, [TD_RETRY] = 503,   [TD_REPEATABLE] = 422,
    [TD_USAGE] = 400,  [TD_MISSING] = 404,
};

/* The codes whose class does not tell. */
static const struct {
    enum td_code code;
    unsigned status;
} statuses[] = {
    {TD_E_BAD_LABEL, 400},         {TD_E_BAD_METRIC, 400},
    {TD_E_UNAUTHORIZED, 401},      {TD_E_FORBIDDEN, 403},
    {TD_E_CROSS_SITE, 403},        {TD_E_BAD_METHOD, 405},
    {TD_E_ORIGINAL_EXPIRED, 410},  {TD_E_TOO_LARGE, 413},
    {TD_E_BAD_ENCODING, 415},      {TD_E_RATE_LIMITED, 429},
    {TD_E_HEADERS_TOO_LARGE, 431}, {TD_E_ORIGINAL_CORRUPT, 500},
    {TD_E_OBJECT_UNREADABLE, 503}, {TD_E_BUSY, 503},
};

unsigned td_status_of(enum td_code code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (statuses[i].code == code)
            return statuses[i].status;
    return status_of_class[td_error_class(code)];
}

/* What a service said may name hosts, paths, logins and SQL. That goes to the log alone. */
static struct td_error for_the_client(const struct td_error *error)
{
    struct td_error shown = *error;
    bool is_our_fault = td_status_of(error->code) >= 500 && error->code != TD_E_BUSY;
    if (is_our_fault && td_error_class(error->code) == TD_RETRY)
        td_fail(&shown, error->code,
                "the server cannot do this now, and its log says why; try again later");
    else if (is_our_fault || error->code == TD_E_DB_REFUSED || error->code == TD_E_ORIGINAL_MISSING)
        td_fail(&shown, error->code, "the server could not do this; its log says why");
    return shown;
}

static struct td_response *as_json(unsigned status, const struct td_error *error)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddItemToObject(json, "error", td_error_json(error));
    return td_response_json(status, json);
}

static void add_advice(struct td_response *response, const struct td_exchange *exchange)
{
    unsigned status = response->status;
    if (status == MHD_HTTP_UNAUTHORIZED) {
        td_response_add_header(response, "WWW-Authenticate",
                               "Basic realm=\"tracedock\", charset=\"UTF-8\"");
    } else if (status == MHD_HTTP_METHOD_NOT_ALLOWED) {
        g_autofree char *methods = td_allowed_methods(exchange);
        td_response_add_header(response, "Allow", methods);
    } else if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE) {
        g_autofree char *seconds = g_strdup_printf(
            "%u", exchange->retry_after ? exchange->retry_after : RETRY_AFTER_SECONDS);
        td_response_add_header(response, "Retry-After", seconds);
    }
}

struct td_response *td_response_of_error(struct td_exchange *exchange)
{
    struct td_error shown = for_the_client(&exchange->error);
    unsigned status = td_status_of(shown.code);
    /* No form of ours posts to a wrong address, so that is a script. */
    bool is_api = g_str_has_prefix(exchange->path, "/api/") ||
                  g_str_equal(exchange->path, "/api") ||
                  (!exchange->route && !td_exchange_only_reads(exchange));
    struct td_response *response =
        is_api ? as_json(status, &shown)
               : exchange->shared->config->error_page(&exchange->request, status, &shown);
    add_advice(response, exchange);
    return response;
}
