#include "server/http/exchange.h"

const char *td_exchange_keep(struct td_exchange *exchange, char *text)
{
    const char *kept = text ? g_string_chunk_insert(exchange->texts, text) : NULL;
    g_free(text);
    return kept;
}

bool td_exchange_only_reads(const struct td_exchange *exchange)
{
    return g_str_equal(exchange->method, "GET") || g_str_equal(exchange->method, "HEAD");
}

const char *td_request_parameter(const struct td_request *request, const char *name)
{
    for (guint i = request->parameters->len; i-- > 0;) {
        const struct td_parameter *parameter =
            &g_array_index(request->parameters, struct td_parameter, i);
        g_autofree char *with_underscores = g_strdelimit(g_strdup(parameter->name), "-", '_');
        if (g_str_equal(parameter->name, name) || g_str_equal(with_underscores, name))
            return parameter->value;
    }
    return NULL;
}

const char *td_request_header(const struct td_request *request, const char *name)
{
    return MHD_lookup_connection_value(td_exchange_of(request)->connection, MHD_HEADER_KIND, name);
}

bool td_request_id(const struct td_request *request, int64_t *id, struct td_error *err)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(request->subject, 10, 0, INT64_MAX, &number, NULL))
        return td_fail(err, TD_E_NOT_FOUND, "\"%s\" is not an id", request->subject);
    *id = (int64_t)number;
    return true;
}

void td_request_release_store(struct td_request *request)
{
    if (request->store)
        td_pool_give(td_exchange_of(request)->shared->pool, g_steal_pointer(&request->store));
}

bool td_request_take_store(struct td_request *request, struct td_error *err)
{
    struct td_exchange *exchange = td_exchange_of(request);
    if (!request->store)
        request->store = td_pool_take(exchange->shared->pool, &exchange->checked_at, err);
    return request->store != NULL;
}

bool td_request_client_has_gone(const struct td_request *request)
{
    return td_http_client_has_gone(td_exchange_of(request)->client);
}

bool td_request_is_abandoned(const struct td_request *request)
{
    return td_exchange_of(request)->shared->stopping || td_request_client_has_gone(request);
}
