#include "server/http/access.h"

#include <inttypes.h>

static bool is_own_origin(const struct td_exchange *exchange, const char *origin)
{
    const char *host = td_request_header(&exchange->request, "Host");
    const char *public_origin = exchange->shared->public_origin;
    const char *scheme_end = strstr(origin, "://");
    return (public_origin && g_ascii_strcasecmp(origin, public_origin) == 0) ||
           (host && scheme_end && g_ascii_strcasecmp(scheme_end + strlen("://"), host) == 0);
}

/* Browsers send Sec-Fetch-Site to secure origins only, and Origin with every POST. Other clients
 * send neither, and have no login that a page could borrow. */
bool td_check_site(const struct td_exchange *exchange, struct td_error *err)
{
    const char *site = td_request_header(&exchange->request, "Sec-Fetch-Site");
    const char *origin = td_request_header(&exchange->request, "Origin");
    bool is_own = site ? g_str_equal(site, "same-origin") || g_str_equal(site, "none")
                       : !origin || is_own_origin(exchange, origin);
    return is_own || td_exchange_only_reads(exchange) ||
           td_fail(err, TD_E_CROSS_SITE, "a page of another site may not change anything here");
}

/* Without the port, in lower case. NULL if there is none; the caller frees it. */
static char *host_of(const char *url)
{
    g_autofree char *host = NULL;
    return url && g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL)
               ? g_ascii_strdown(host, -1)
               : NULL;
}

/* Whether no stranger's DNS can answer for it. */
static bool is_private_name(const char *host)
{
    return g_hostname_is_ip_address(host) || !strchr(host, '.') ||
           g_str_has_suffix(host, ".localhost");
}

/* A site can point its own name at 127.0.0.1, and its pages may then read our answers (DNS
 * rebinding). A browser has no login for that name, so only open projects are at stake. */
static bool check_host(const struct td_exchange *exchange, struct td_error *err)
{
    const struct td_http_shared *shared = exchange->shared;
    if (exchange->token.id || !shared->is_local || !shared->context->open_projects[0])
        return true;
    g_autofree char *url =
        g_strconcat("http://", td_request_header(&exchange->request, "Host"), NULL);
    g_autofree char *host = host_of(url), *public_host = host_of(shared->public_origin);
    return (host && (is_private_name(host) || g_strcmp0(host, public_host) == 0)) ||
           td_fail(err, TD_E_UNAUTHORIZED,
                   "under this host name it needs a token; use localhost or an IP address, or give "
                   "the server this name in --public-url");
}

/* Empty if the header has another form. The caller frees it. */
static char *secret_of(const char *authorization)
{
    g_auto(GStrv) words = g_strsplit(authorization, " ", 2);
    if (g_strv_length(words) == 2 && g_ascii_strcasecmp(words[0], "Bearer") == 0)
        return g_strstrip(g_strdup(words[1]));
    if (g_strv_length(words) != 2 || g_ascii_strcasecmp(words[0], "Basic") != 0)
        return g_strdup("");
    size_t size = 0;
    g_autofree char *login = (char *)g_base64_decode(words[1], &size);
    const char *colon = size ? memchr(login, ':', size) : NULL;
    return colon ? g_strstrip(g_strndup(colon + 1, size - (size_t)(colon + 1 - login)))
                 : g_strdup("");
}

static bool is_within(struct td_exchange *exchange, struct td_rate *rate, const char *key,
                      const char *complaint, struct td_error *err)
{
    exchange->retry_after = td_rate_count(rate, key);
    return !exchange->retry_after || td_fail(err, TD_E_RATE_LIMITED, "%s; try again in %u s",
                                             complaint, exchange->retry_after);
}

/* Every token is looked up, however many wrong ones its address has sent: that may be a proxy's. */
static bool find_token(struct td_exchange *exchange, const char *authorization,
                       struct td_error *err)
{
    struct td_request *request = &exchange->request;
    if (!td_request_take_store(request, err))
        return false;
    g_autofree char *secret = secret_of(authorization);
    g_autoptr(GArray) found =
        td_token_find(td_store_db(request->store), secret, exchange->texts, err);
    if (!found)
        return false;
    if (!found->len)
        return is_within(exchange, exchange->shared->failed_logins, exchange->client->address,
                         "too many wrong tokens, and this is one (--max-failed-logins)", err) &&
               td_fail(err, TD_E_UNAUTHORIZED, "%s",
                       *secret ? "this token is unknown, or has been removed"
                               : "the Authorization header has no token: it goes after \"Bearer\", "
                                 "or is the password");
    exchange->token = g_array_index(found, struct td_token, 0);
    request->token_id = exchange->token.id;
    return true;
}

static bool ask_for_token(struct td_error *err)
{
    return td_fail(err, TD_E_UNAUTHORIZED,
                   "this needs a token: as \"Authorization: Bearer TOKEN\", or as the password, "
                   "with any user name");
}

bool td_recheck_token(struct td_exchange *exchange, struct td_error *err)
{
    const char *authorization = td_request_header(&exchange->request, "Authorization");
    return !exchange->token.id || find_token(exchange, authorization, err);
}

bool td_authenticate(struct td_exchange *exchange, struct td_error *err)
{
    const char *authorization = td_request_header(&exchange->request, "Authorization");
    if (authorization && !find_token(exchange, authorization, err))
        return false;
    g_autofree char *asker = authorization ? g_strdup_printf("%" PRId64, exchange->token.id)
                                           : g_strdup(exchange->client->address);
    return is_within(exchange, exchange->shared->requests, asker,
                     "too many requests (--max-requests)", err);
}

/* An open project is open to looking alone. Restoring a trace takes a token of its own. */
static unsigned scopes_in(const struct td_exchange *exchange, const char *project)
{
    bool is_open = td_exchange_only_reads(exchange) &&
                   g_strv_contains(exchange->shared->context->open_projects, project);
    bool is_own = g_strcmp0(exchange->token.project, project) == 0;
    return (is_own ? exchange->token.scopes : 0) | (is_open ? TD_SCOPE_READ : 0);
}

static bool is_allowed_in(const struct td_exchange *exchange, const char *project)
{
    return scopes_in(exchange, project) & exchange->route->scopes;
}

/* NULL if no parameter names one. An empty value, as from an unset variable, names none. */
static bool named_project(const struct td_exchange *exchange, const char **project,
                          struct td_error *err)
{
    *project = NULL;
    for (guint i = 0; i < exchange->parameters->len; i++) {
        const struct td_parameter *parameter =
            &g_array_index(exchange->parameters, struct td_parameter, i);
        if (!g_str_equal(parameter->name, "project") || !*parameter->value)
            continue;
        if (*project && !g_str_equal(*project, parameter->value))
            return td_fail(err, TD_E_USAGE, "the parameters name two projects");
        *project = parameter->value;
    }
    return true;
}

/* Links to objects name no project. It leaves `project` alone if no open one has the object, or if
 * the token's own has. */
static bool find_open_owner(struct td_exchange *exchange, const char **project,
                            struct td_error *err)
{
    struct td_request *request = &exchange->request;
    const char *const *open = exchange->shared->context->open_projects;
    enum td_object_kind kind = exchange->route->object;
    if (!td_request_take_store(request, err))
        return false;
    PGconn *db = td_store_db(request->store);
    bool has = false;
    if (*project && is_allowed_in(exchange, *project) &&
        !td_project_has(db, *project, kind, request->subject, &has, err))
        return false;
    for (; *open && !has; open++) {
        if (!td_project_has(db, *open, kind, request->subject, &has, err))
            return false;
        if (has)
            *project = *open;
    }
    return true;
}

/* NULL if there is none to choose. */
static bool choose_project(struct td_exchange *exchange, const char **project, struct td_error *err)
{
    if (!named_project(exchange, project, err))
        return false;
    if (*project)
        return true;
    *project = exchange->token.project;
    const char *first_open = exchange->shared->context->open_projects[0];
    if (!first_open || !(exchange->route->scopes & TD_SCOPE_READ))
        return true;
    if (exchange->route->object != TD_NO_OBJECT)
        return find_open_owner(exchange, project, err);
    *project = *project ? *project : first_open;
    return true;
}

static bool refuse(const struct td_exchange *exchange, const char *project, struct td_error *err)
{
    const struct td_token *token = &exchange->token;
    if (!token->id)
        return ask_for_token(err);
    if (!(token->scopes & exchange->route->scopes)) {
        g_autofree char *needed = td_scopes_text(exchange->route->scopes, " or ");
        g_autofree char *own = td_scopes_text(token->scopes, " and ");
        return td_fail(err, TD_E_FORBIDDEN, "this needs the scope %s, and the token has %s", needed,
                       own);
    }
    return td_fail(err, td_exchange_only_reads(exchange) ? TD_E_NOT_FOUND : TD_E_FORBIDDEN,
                   "the token is for project \"%s\", not \"%s\"", token->project, project);
}

bool td_authorize(struct td_exchange *exchange, struct td_error *err)
{
    const char *project = NULL;
    if (!check_host(exchange, err) || !choose_project(exchange, &project, err))
        return false;
    if (!project || !is_allowed_in(exchange, project))
        return refuse(exchange, project, err);
    exchange->request.project = project;
    exchange->request.scopes = scopes_in(exchange, project);
    return true;
}
