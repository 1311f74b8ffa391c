#include "server/http/steps.h"

#include "server/http/access.h"
#include "server/http/body.h"
#include "server/http/reply.h"
#include "server/http/router.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_HEADER_SIZE = 32 << 10, /* with the address */
};

int64_t td_next_deadline(const struct td_http_shared *shared)
{
    return g_get_monotonic_time() +
           (int64_t)shared->config->limits.client_timeout_ms * G_TIME_SPAN_MILLISECOND;
}

/* In µs, at the slowest rate that is allowed. */
static int64_t time_for(const struct td_exchange *exchange, uint64_t size)
{
    return (int64_t)(size * G_USEC_PER_SEC / exchange->shared->config->limits.min_transfer_rate);
}

struct td_exchange *td_exchange_begin(struct td_http_shared *shared,
                                      struct MHD_Connection *connection, const char *target)
{
    struct td_exchange *exchange = g_new(struct td_exchange, 1);
    GArray *parameters = g_array_new(false, false, sizeof(struct td_parameter));
    *exchange = (struct td_exchange){
        .request = {.context = shared->context, .parameters = parameters, .body = -1},
        .shared = shared,
        .connection = connection,
        .client =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        .texts = g_string_chunk_new(1024),
        .start = g_get_monotonic_time(),
        .parameters = parameters};
    exchange->target = g_string_chunk_insert(exchange->texts, target ? target : "");
    exchange->client->exchange = exchange;
    shared->in_flight++;
    return exchange;
}

static bool check_header_size(const struct td_exchange *exchange, struct td_error *err)
{
    size_t size =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size;
    return size <= MAX_HEADER_SIZE ||
           td_fail(err, TD_E_HEADERS_TOO_LARGE,
                   "the address and the headers have %zu bytes, and may have %d", size,
                   MAX_HEADER_SIZE);
}

static bool find_public_url(struct td_exchange *exchange, struct td_error *err)
{
    struct td_request *request = &exchange->request;
    request->public_url = request->context->public_url;
    if (request->public_url)
        return true;
    const char *host = td_request_header(request, "Host");
    if (!host || !*host || host[strspn(host, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_:[]")])
        return td_fail(err, TD_E_USAGE, "the Host header is missing, or names no host");
    const char *scheme = exchange->shared->config->tls_cert_file ? "https" : "http";
    request->public_url = td_exchange_keep(exchange, g_strdup_printf("%s://%s", scheme, host));
    return true;
}

/* Public routes pass even a full server, so that its probes do not have it restarted. */
static bool check_access(struct td_exchange *exchange, struct td_error *err)
{
    if (!exchange->route->scopes)
        return true;
    if (exchange->client->is_surplus)
        return td_fail(err, TD_E_BUSY, "the server has reached its --max-connections");
    return td_check_site(exchange, err) && td_authenticate(exchange, err) &&
           td_authorize(exchange, err) && find_public_url(exchange, err);
}

static bool provide_store(struct td_exchange *exchange, struct td_error *err)
{
    if (exchange->route->scopes && !exchange->route->takes_own_store)
        return td_request_take_store(&exchange->request, err);
    td_request_release_store(&exchange->request);
    return true;
}

static bool admit(struct td_exchange *exchange, struct td_error *err)
{
    if (!td_find_route(exchange, err) || !check_header_size(exchange, err) ||
        !check_access(exchange, err) || !td_check_parameters(exchange, err))
        return false;
    td_precheck *precheck = exchange->route->precheck;
    return (!precheck || (provide_store(exchange, err) && precheck(&exchange->request, err))) &&
           td_body_open(exchange, err);
}

/* Without a response, it answers with the exchange's error. */
static enum MHD_Result answer(struct td_exchange *exchange, struct td_response *response)
{
    td_request_release_store(&exchange->request);
    td_body_close(exchange);
    if (response && !td_answer_claim(exchange, response->size, &exchange->error))
        g_clear_pointer(&response, td_response_free);
    if (!response)
        response = td_response_of_error(exchange);
    exchange->client->deadline =
        td_next_deadline(exchange->shared) + time_for(exchange, response->size);
    return td_response_send(response, exchange);
}

enum MHD_Result td_exchange_on_headers(struct td_exchange *exchange, const char *method)
{
    exchange->method = g_string_chunk_insert(exchange->texts, method);
    exchange->client->deadline = TD_NO_DEADLINE;
    struct td_error err;
    if (!admit(exchange, &err))
        exchange->error = err;
    /* An answer at this step closes the connection, so without a body it waits for the next. */
    if (!td_body_is_coming(exchange))
        return MHD_YES;
    if (exchange->error.code) {
        exchange->left_body_unread = true;
        return answer(exchange, NULL);
    }
    td_request_release_store(&exchange->request);
    exchange->client->deadline = td_next_deadline(exchange->shared);
    return MHD_YES;
}

/* The library cannot answer in the middle of a body. After a failure the rest is discarded, and the
 * client has one more timeout to finish and hear why. */
void td_exchange_on_data(struct td_exchange *exchange, struct td_bytes bytes)
{
    struct td_http_client *client = exchange->client;
    if (exchange->error.code)
        return;
    if (!td_body_append(exchange, bytes, &exchange->error)) {
        td_body_close(exchange);
        client->deadline = td_next_deadline(exchange->shared);
    } else if (client->deadline != TD_NO_DEADLINE) {
        /* A quick start earns no more than one timeout. */
        int64_t earned = client->deadline + time_for(exchange, bytes.size);
        client->deadline = MIN(earned, td_next_deadline(exchange->shared));
    }
}

static struct td_response *handle(struct td_exchange *exchange, struct td_error *err)
{
    struct td_request *request = &exchange->request;
    /* The token may have been removed while a long body came. */
    bool took_long = g_get_monotonic_time() - exchange->start > G_TIME_SPAN_SECOND;
    if (took_long && !td_recheck_token(exchange, err))
        return NULL;
    if (request->body >= 0)
        lseek(request->body, 0, SEEK_SET);
    return provide_store(exchange, err) ? exchange->route->handler(request, err) : NULL;
}

enum MHD_Result td_exchange_on_complete(struct td_exchange *exchange)
{
    exchange->client->deadline = TD_NO_DEADLINE;
    if (exchange->error.code)
        return answer(exchange, NULL);
    struct td_error err = {.code = TD_E_SYSTEM, .message = "the handler gave no reason"};
    struct td_response *response = handle(exchange, &err);
    if (!response)
        exchange->error = err;
    return answer(exchange, response);
}

static enum td_log_level level_of(const struct td_exchange *exchange)
{
    if (exchange->error.code && (td_status_of(exchange->error.code) >= 500 ||
                                 td_error_class(exchange->error.code) == TD_REPEATABLE))
        return TD_LOG_WARNING;
    bool is_probe = !exchange->error.code && !exchange->route->scopes;
    return is_probe ? TD_LOG_DEBUG : TD_LOG_INFO;
}

/* Neither the query nor a header is logged: either may hold a token. */
static void log_exchange(const struct td_exchange *exchange, bool was_delivered, int64_t us)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s %.16s %.200s %u %" PRId64 " ms, %" PRIu64 " bytes in",
                    exchange->client->address, exchange->method,
                    td_holds_token(exchange->path) ? "-" : exchange->path, exchange->status,
                    us / G_TIME_SPAN_MILLISECOND, exchange->request.body_size);
    if (exchange->token.id)
        g_string_append_printf(line, ", token %s of %s", exchange->token.name,
                               exchange->token.project);
    if (!was_delivered)
        g_string_append(line, ", cut short");
    if (exchange->error.code)
        g_string_append_printf(line, ": %s: %s", td_error_name(exchange->error.code),
                               exchange->error.message);
    td_log(&exchange->shared->context->log, level_of(exchange), "%s", line->str);
}

void td_exchange_end(struct td_exchange *exchange, bool was_delivered)
{
    struct td_http_shared *shared = exchange->shared;
    td_request_release_store(&exchange->request);
    td_body_close(exchange);
    shared->answering -= exchange->answer_size;
    if (exchange->method) {
        int64_t us = g_get_monotonic_time() - exchange->start;
        td_traffic_count(shared->traffic,
                         &(struct td_answered){.route = exchange->route,
                                               .status = exchange->status,
                                               .code = exchange->error.code,
                                               .received = exchange->request.body_size,
                                               .us = us});
        log_exchange(exchange, was_delivered, us);
    }
    exchange->client->deadline = td_next_deadline(shared);
    if (was_delivered && exchange->left_body_unread)
        td_http_client_linger(exchange->client);
    exchange->client->exchange = NULL;
    g_array_unref(exchange->parameters);
    g_string_chunk_free(exchange->texts);
    g_free(exchange);
    shared->in_flight--;
}
