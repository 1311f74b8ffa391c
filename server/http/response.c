#include "server/http/reply.h"

#include <unistd.h>

/* Not Cross-Origin-Opener-Policy, which would cut a trace's page off from the Perfetto window that
 * it opens. Not "no-referrer", with which a form's Origin is "null". A page has its own policy for
 * the rest, but only a header can forbid frames. */
static const struct {
    const char *name, *value;
} defaults[] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
};

static struct td_response *wrap(unsigned status, const char *content_type, uint64_t size,
                                struct MHD_Response *inner)
{
    struct td_response *response = g_new(struct td_response, 1);
    *response = (struct td_response){.status = status, .size = size, .inner = inner};
    td_response_add_header(response, "Content-Type", content_type);
    return response;
}

struct td_response *td_response_text(unsigned status, const char *content_type, char *text)
{
    size_t size = strlen(text);
    return wrap(status, content_type, size,
                MHD_create_response_from_buffer_with_free_callback(size, text, g_free));
}

struct td_response *td_response_json(unsigned status, cJSON *json)
{
    g_autofree char *text = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    return td_response_text(status, "application/json", g_strconcat(text, "\n", NULL));
}

struct td_response *td_response_stream(const char *content_type, int fd, uint64_t size)
{
    struct MHD_Response *inner = MHD_create_response_from_fd64(size, fd);
    if (!inner)
        close(fd);
    return wrap(MHD_HTTP_OK, content_type, size, inner);
}

struct td_response *td_response_file(int fd, uint64_t size, const char *name)
{
    struct td_response *response = td_response_stream("application/octet-stream", fd, size);
    g_autofree char *plain =
        g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_", '_');
    g_autofree char *disposition = g_strdup_printf("attachment; filename=\"%s\"", plain);
    td_response_add_header(response, "Content-Disposition", disposition);
    return response;
}

struct td_response *td_response_redirect(char *location)
{
    struct td_response *response = td_response_text(MHD_HTTP_SEE_OTHER, "text/plain", g_strdup(""));
    td_response_add_header(response, "Location", location);
    g_free(location);
    return response;
}

/* The library leaves out a header with a line break. */
void td_response_add_header(struct td_response *response, const char *name, const char *value)
{
    if (response->inner)
        MHD_add_response_header(response->inner, name, value);
}

void td_response_free(struct td_response *response)
{
    if (response->inner)
        MHD_destroy_response(response->inner);
    g_free(response);
}

static enum MHD_Result queue(struct td_response *response, struct td_exchange *exchange)
{
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        if (!MHD_get_response_header(response->inner, defaults[i].name))
            td_response_add_header(response, defaults[i].name, defaults[i].value);
    if (exchange->shared->stopping || exchange->client->is_surplus)
        td_response_add_header(response, "Connection", "close");
    exchange->status = response->status;
    return MHD_queue_response(exchange->connection, response->status, response->inner);
}

enum MHD_Result td_response_send(struct td_response *response, struct td_exchange *exchange)
{
    enum MHD_Result result = response->inner ? queue(response, exchange) : MHD_NO;
    td_response_free(response);
    return result;
}
