#include "server/http/sign_in.h"

#include "server/http/access.h"

#include <inttypes.h>

char *td_request_sign_in_link(const struct td_request *request)
{
    const struct td_exchange *exchange = td_exchange_of(request);
    GString *link = g_string_new(request->root);
    g_string_append_printf(link, "/sign-in?not=%" PRId64, request->token_id);
    /* A page that shows a project is of no use with another's token; one that is refused may be. */
    if (exchange->error.code && exchange->route && exchange->route->scopes &&
        td_exchange_only_reads(exchange)) {
        const char *query = strchr(exchange->target, '?');
        g_autofree char *here = g_strconcat(exchange->path + 1, query, NULL);
        g_string_append(link, "&next=");
        g_string_append_uri_escaped(link, here, NULL, false);
    }
    return g_string_free(link, false);
}

struct td_response *td_sign_in(struct td_request *request, struct td_error *err)
{
    if (!td_authenticate(td_exchange_of(request), err))
        return NULL;
    const char *old = td_request_parameter(request, "not");
    if (!request->token_id || (old && g_ascii_strtoll(old, NULL, 10) == request->token_id)) {
        td_fail(err, TD_E_UNAUTHORIZED, "give another token as the password, with any user name");
        return NULL;
    }
    /* After "./", nothing leads to another host. */
    GString *location = g_string_new("./");
    const char *next = td_request_parameter(request, "next");
    g_string_append_uri_escaped(location, next ? next : "", "/?&=%+", false);
    return td_response_redirect(g_string_free(location, false));
}
