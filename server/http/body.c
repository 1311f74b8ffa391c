#include "server/http/body.h"

#include "base/spool.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    SMALL_ANSWER = 1 << 20, /* bytes; so pages open while downloads are refused */
    SMALL_BODY_SIZE = 1 << 20,
    MAX_BODIES_IN_MEMORY = 4,
};

/* 0 if the body comes in chunks. The library has refused a length that is no number. */
static uint64_t announced_size(const struct td_request *request)
{
    const char *length = td_request_header(request, "Content-Length");
    return length ? g_ascii_strtoull(length, NULL, 10) : 0;
}

bool td_body_is_coming(const struct td_exchange *exchange)
{
    return announced_size(&exchange->request) ||
           td_request_header(&exchange->request, "Transfer-Encoding");
}

static enum MHD_Result count_framing(void *context, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                     const char *name, G_GNUC_UNUSED const char *value)
{
    *(unsigned *)context += g_ascii_strcasecmp(name, "Content-Length") == 0 ||
                            g_ascii_strcasecmp(name, "Transfer-Encoding") == 0;
    return MHD_YES;
}

/* Where the end of a body is in doubt, a proxy may see it elsewhere than we do. */
static bool check_framing(const struct td_exchange *exchange, struct td_error *err)
{
    unsigned count = 0;
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, count_framing, &count);
    const char *transfer = td_request_header(&exchange->request, "Transfer-Encoding");
    return (count <= 1 && (!transfer || g_ascii_strcasecmp(transfer, "chunked") == 0)) ||
           td_fail(err, TD_E_USAGE, "send one Content-Length, or Transfer-Encoding: chunked");
}

static bool check_type(const struct td_request *request, struct td_error *err)
{
    const char *type = td_request_header(request, "Content-Type");
    return !type || g_ascii_strncasecmp(type, "multipart/", strlen("multipart/")) != 0 ||
           td_fail(err, TD_E_BAD_ENCODING,
                   "the body is a multipart form, and must be the file itself: with curl, use "
                   "-X POST -T FILE and not -F");
}

static bool check_size(const struct td_exchange *exchange, uint64_t size, struct td_error *err)
{
    const struct {
        uint64_t size;
        const char *name;
    } limits[] = {
        {exchange->route->max_body, "this route's limit"},
        {exchange->shared->context->decode.limits.max_blob_size, "the server's --max-blob-size"},
        {exchange->shared->config->limits.spool_room, "the server's --spool-room"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (size > limits[i].size)
            return td_fail(err, TD_E_TOO_LARGE, "the body is larger than %s of %" PRIu64 " bytes",
                           limits[i].name, limits[i].size);
    return true;
}

static bool take_room(atomic_uint_least64_t *used, uint64_t size, uint64_t room)
{
    if (atomic_fetch_add(used, size) + size <= room)
        return true;
    *used -= size;
    return false;
}

/* Sees to it that the body may have `size` bytes in all. */
static bool claim(struct td_exchange *exchange, uint64_t size, struct td_error *err)
{
    if (size <= exchange->claimed)
        return true;
    if (!check_size(exchange, size, err))
        return false;
    struct td_http_shared *shared = exchange->shared;
    if (!take_room(&shared->spooled, size - exchange->claimed, shared->config->limits.spool_room))
        return td_fail(err, TD_E_BUSY, "other requests fill the server's --spool-room");
    exchange->claimed = size;
    return true;
}

/* A spool file would be a quarter of what a small upload costs the server. */
static bool keep_in_memory(struct td_exchange *exchange, uint64_t size)
{
    if (!exchange->route->reads_source || !size || size > SMALL_BODY_SIZE ||
        !take_room(&exchange->shared->bodies_in_memory, 1, MAX_BODIES_IN_MEMORY))
        return false;
    exchange->small_body = g_byte_array_sized_new((guint)size);
    return true;
}

bool td_body_open(struct td_exchange *exchange, struct td_error *err)
{
    struct td_request *request = &exchange->request;
    uint64_t size = announced_size(request);
    if (!check_framing(exchange, err) || !claim(exchange, size, err))
        return false;
    if (!exchange->route->max_body)
        return true;
    if (!check_type(request, err))
        return false;
    if (exchange->route->reads_source && !(exchange->hasher = td_hasher_new(err)))
        return false;
    if (keep_in_memory(exchange, size))
        return true;
    request->body = td_spool_open(request->context->decode.spool_dir, err);
    if (request->body < 0)
        return false;
    if (size > td_spool_capacity(request->body))
        return td_fail(err, TD_E_TOO_LARGE, "the body is larger than the server's spool disk");
    return !size || td_spool_reserve(request->body, (int64_t)size, err);
}

bool td_body_append(struct td_exchange *exchange, struct td_bytes bytes, struct td_error *err)
{
    struct td_request *request = &exchange->request;
    request->body_size += bytes.size;
    if (exchange->hasher)
        td_hasher_add(exchange->hasher, bytes);
    if (exchange->small_body) { /* the library gives no more than was announced */
        g_byte_array_append(exchange->small_body, bytes.data, (guint)bytes.size);
        return true;
    }
    return claim(exchange, request->body_size, err) && td_spool_write(request->body, bytes, err);
}

struct td_source td_request_body(struct td_request *request, struct td_sha256 *sha256)
{
    *sha256 = td_hasher_finish(td_exchange_of(request)->hasher);
    const GByteArray *small = td_exchange_of(request)->small_body;
    return small ? td_source_of_bytes(td_bytes(small->data, small->len))
                 : td_source_of_file(request->body, request->body_size);
}

void td_request_release_body(struct td_request *request)
{
    td_body_close(td_exchange_of(request));
}

void td_body_close(struct td_exchange *exchange)
{
    if (exchange->request.body >= 0)
        close(exchange->request.body);
    exchange->request.body = -1;
    if (exchange->small_body)
        exchange->shared->bodies_in_memory--;
    g_clear_pointer(&exchange->small_body, g_byte_array_unref);
    g_clear_pointer(&exchange->hasher, td_hasher_free);
    exchange->shared->spooled -= exchange->claimed;
    exchange->claimed = 0;
}

bool td_answer_claim(struct td_exchange *exchange, uint64_t size, struct td_error *err)
{
    if (size <= SMALL_ANSWER || !td_exchange_only_reads(exchange))
        return true;
    uint64_t room = exchange->shared->config->limits.spool_room / 2;
    size = MIN(size, room); /* one that is larger goes alone */
    if (!take_room(&exchange->shared->answering, size, room))
        return td_fail(err, TD_E_BUSY, "other downloads fill their room, half of --spool-room");
    exchange->answer_size = size;
    return true;
}
