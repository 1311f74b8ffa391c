#include "server/http/router.h"

/* Whether the path has the route's form. `subject` is then the part that stands for its {…}. */
static bool matches(const struct td_route *route, const char *path, struct td_bytes *subject)
{
    *subject = (struct td_bytes){0};
    const char *open = strchr(route->path, '{');
    if (!open)
        return g_str_equal(route->path, path);
    size_t before = (size_t)(open - route->path);
    if (strncmp(route->path, path, before) != 0)
        return false;
    const char *after = strchr(open, '}') + 1, *rest = path + before;
    bool takes_slashes = !*after && route->object == TD_NO_OBJECT;
    size_t size = takes_slashes ? strlen(rest) : strcspn(rest, "/");
    *subject = td_bytes(rest, size);
    return size > 0 && g_str_equal(rest + size, after);
}

static char *methods_of(const struct td_route *routes, const char *path)
{
    GString *methods = g_string_new(NULL);
    for (const struct td_route *route = routes; route->method; route++)
        if (matches(route, path, &(struct td_bytes){0}))
            g_string_append_printf(methods, "%s%s%s", methods->len ? ", " : "", route->method,
                                   g_str_equal(route->method, "GET") ? ", HEAD" : "");
    return g_string_free(methods, false);
}

static bool has_route(const struct td_route *routes, const char *path)
{
    g_autofree char *methods = methods_of(routes, path);
    return *methods;
}

char *td_allowed_methods(const struct td_exchange *exchange)
{
    return methods_of(exchange->shared->config->routes, exchange->path);
}

/* A proxy may have taken the prefix off already, and the rest may begin like the prefix. */
static const char *without_prefix(const struct td_http_shared *shared, const char *path)
{
    if (!g_str_has_prefix(path, shared->prefix))
        return path;
    const char *rest = path + strlen(shared->prefix);
    if (!*rest)
        return "/";
    const struct td_route *routes = shared->config->routes;
    return *rest == '/' && (has_route(routes, rest) || !has_route(routes, path)) ? rest : path;
}

static char *way_to_root(const char *prefix, const char *path)
{
    /* A proxy that strips the prefix may also decode slashes, or add one after it, so the path
     * that we see does not tell where the browser is. */
    if (*prefix)
        return g_strdup(prefix);
    GString *way = g_string_new(NULL);
    for (const char *at = *path ? path + 1 : path; *at; at++)
        if (*at == '/')
            g_string_append(way, way->len ? "/.." : "..");
    return g_string_free(way->len ? way : g_string_append_c(way, '.'), false);
}

static const char *decode(struct td_exchange *exchange, struct td_bytes encoded,
                          struct td_error *err)
{
    const char *start = (const char *)encoded.data;
    const char *text =
        td_exchange_keep(exchange, g_uri_unescape_segment(start, start + encoded.size, NULL));
    if (text && g_utf8_validate(text, -1, NULL))
        return text;
    td_fail(err, TD_E_USAGE, "the address must be percent-encoded UTF-8 without NUL; %% is %%25");
    return NULL;
}

static bool read_parameters(struct td_exchange *exchange, const char *query, struct td_error *err)
{
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        if (!**pair)
            continue;
        g_auto(GStrv) halves = g_strsplit(g_strdelimit(*pair, "+", ' '), "=", 2);
        struct td_parameter parameter = {
            .name = decode(exchange, td_str(halves[0]), err),
            .value = decode(exchange, td_str(halves[1] ? halves[1] : ""), err)};
        if (!parameter.name || !parameter.value)
            return false;
        g_array_append_val(exchange->parameters, parameter);
    }
    return true;
}

static bool choose_route(struct td_exchange *exchange, struct td_error *err)
{
    const struct td_route *routes = exchange->shared->config->routes;
    const char *method = td_exchange_only_reads(exchange) ? "GET" : exchange->method;
    for (const struct td_route *route = routes; route->method; route++) {
        struct td_bytes subject;
        if (!g_str_equal(route->method, method) || !matches(route, exchange->path, &subject))
            continue;
        exchange->route = route;
        exchange->request.subject = subject.size ? decode(exchange, subject, err) : NULL;
        return !subject.size || exchange->request.subject;
    }
    g_autofree char *allowed = td_allowed_methods(exchange);
    if (*allowed)
        return td_fail(err, TD_E_BAD_METHOD, "this address takes %s%s", allowed,
                       g_str_equal(method, "PUT") ? "; curl's -T needs -X POST" : "");
    return td_fail(err, TD_E_NOT_FOUND, "there is nothing at this address%s",
                   strstr(exchange->path, "//") ? ", which has two slashes in a row" : "");
}

/* A request may name the whole URL, as it would to a proxy. */
static const char *without_origin(const char *target)
{
    if (!g_str_has_prefix(target, "http://") && !g_str_has_prefix(target, "https://"))
        return target;
    const char *host = strstr(target, "://") + strlen("://");
    return host + strcspn(host, "/?");
}

bool td_find_route(struct td_exchange *exchange, struct td_error *err)
{
    const char *target = without_origin(exchange->target);
    size_t size = strcspn(target, "?");
    const char *sent = td_exchange_keep(exchange, g_strndup(target, size));
    exchange->path = without_prefix(exchange->shared, sent);
    exchange->request.root =
        td_exchange_keep(exchange, way_to_root(exchange->shared->prefix, exchange->path));
    /* It would be kept as a label, or quoted in an error. */
    if (td_holds_token(target))
        return td_fail(err, TD_E_USAGE, "a token goes in the Authorization header alone");
    return choose_route(exchange, err) &&
           read_parameters(exchange, target[size] ? target + size + 1 : "", err);
}

static bool is_listed(const char *const *names, const char *name)
{
    g_autofree char *with_underscores = g_strdelimit(g_strdup(name), "-", '_');
    return g_str_equal(name, "project") || g_strv_contains(names, name) ||
           g_strv_contains(names, with_underscores);
}

bool td_check_parameters(const struct td_exchange *exchange, struct td_error *err)
{
    const char *const *names = exchange->route->parameters;
    for (guint i = 0; names && i < exchange->parameters->len; i++) {
        const char *name = g_array_index(exchange->parameters, struct td_parameter, i).name;
        if (is_listed(names, name))
            continue;
        g_autofree char *known = g_strjoinv(", ", (char **)names);
        return td_fail(err, TD_E_USAGE, "there is no parameter \"%.64s\" here%s%s", name,
                       *known ? "; there are " : "", known);
    }
    return true;
}
