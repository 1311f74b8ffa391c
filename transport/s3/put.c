#include "transport/s3/request.h"
#include "transport/s3/transfer.h"

#include <glib.h>

enum {
    ATTEMPTS = 4,
    FIRST_BACKOFF_MS = 250,
    MAX_PARTS = 10000,
};

struct upload {
    const struct td_s3_config *config;
    const struct td_s3_object *object;
    struct td_source blob;
    const struct td_s3_watch *watch;
    size_t stored;  /* the bytes of the parts that are done */
    char *id_query; /* names a multipart upload */
    struct td_s3_reply reply;
};

static void on_sent(void *context, uint64_t size)
{
    const struct upload *upload = context;
    if (upload->watch->report && upload->blob.size)
        upload->watch->report(upload->watch->context,
                              (double)(upload->stored + size) / (double)upload->blob.size);
}

/* Tries an outage a few times. */
static bool send_request(struct upload *upload, struct td_s3_request request, struct td_error *err)
{
    request.object = upload->object;
    request.context = upload;
    request.cancel = upload->watch->cancel;
    for (int attempt = 1; !td_s3_send(upload->config, &request, &upload->reply, err); attempt++) {
        if (err->code != TD_E_S3_UNAVAILABLE || attempt == ATTEMPTS)
            return false;
        g_usleep((FIRST_BACKOFF_MS * G_TIME_SPAN_MILLISECOND) << (attempt - 1));
    }
    return true;
}

static bool begin_parts(struct upload *upload, struct td_error *err)
{
    if (!send_request(upload, (struct td_s3_request){.method = "POST", .query = "uploads="}, err))
        return false;
    g_auto(GStrv) ids = td_s3_elements(&upload->reply, "UploadId");
    if (!*ids)
        return td_fail(err, TD_E_S3_MISCONFIGURED, "the service began no multipart upload");
    g_autofree char *id = g_uri_escape_string(*ids, NULL, false);
    upload->id_query = g_strconcat("uploadId=", id, NULL);
    return true;
}

/* Adds the part to `list`, the XML that completes the upload. */
static bool send_part(struct upload *upload, int number, struct td_source part, GString *list,
                      struct td_error *err)
{
    g_autofree char *query = g_strdup_printf("partNumber=%d&%s", number, upload->id_query);
    struct td_s3_request request = {
        .method = "PUT", .query = query, .body = part, .on_sent = on_sent};
    if (!send_request(upload, request, err))
        return td_fail_within(err, "part %d", number);
    if (!*upload->reply.etag || !g_str_is_ascii(upload->reply.etag))
        return td_fail(err, TD_E_S3_MISCONFIGURED, "part %d got no ETag", number);
    g_autofree char *entry = g_markup_printf_escaped(
        "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", number, upload->reply.etag);
    g_string_append(list, entry);
    upload->stored += part.size;
    return true;
}

static bool complete_parts(struct upload *upload, const char *list, struct td_error *err)
{
    g_autofree char *body =
        g_strconcat("<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">",
                    list, "</CompleteMultipartUpload>", NULL);
    struct td_s3_request request = {.method = "POST",
                                    .query = upload->id_query,
                                    .header = "Content-Type: application/xml",
                                    .body = td_source_of_bytes(td_str(body)),
                                    .answers_slowly = true};
    return send_request(upload, request, err) &&
           (strstr(upload->reply.text, "<CompleteMultipartUploadResult") ||
            td_fail(err, TD_E_S3_UNAVAILABLE, "the service did not say that it joined the parts"));
}

static bool send_parts(struct upload *upload, struct td_error *err)
{
    size_t size = MAX((size_t)upload->config->part_size, upload->blob.size / MAX_PARTS + 1);
    g_autoptr(GString) list = g_string_new(NULL);
    for (int number = 1; upload->stored < upload->blob.size; number++) {
        struct td_source part = td_source_part(upload->blob, upload->stored, size);
        if (!send_part(upload, number, part, list, err))
            return false;
    }
    return complete_parts(upload, list->str, err);
}

/* Parts that stay are paid for. Tried once, and also after a cancellation. */
static void abort_parts(struct upload *upload, struct td_error *err)
{
    struct td_error why;
    struct td_s3_request request = {
        .method = "DELETE", .object = upload->object, .query = upload->id_query};
    if (!td_s3_send(upload->config, &request, &upload->reply, &why) &&
        !g_str_equal(upload->reply.code, "NoSuchUpload"))
        td_fail_within(err, "its parts stay in the bucket (%.100s) after", why.message);
}

static bool put_in_parts(struct upload *upload, struct td_error *err)
{
    if (!begin_parts(upload, err))
        return false;
    bool ok = send_parts(upload, err);
    if (!ok)
        abort_parts(upload, err);
    g_free(upload->id_query);
    return ok;
}

bool td_s3_put(const struct td_s3_config *config, const struct td_s3_object *object,
               struct td_source blob, const struct td_sha256 *sha256, struct td_s3_watch watch,
               struct td_error *err)
{
    struct upload upload = {.config = config, .object = object, .blob = blob, .watch = &watch};
    struct td_s3_request whole = {
        .method = "PUT", .body = blob, .body_sha256 = sha256, .on_sent = on_sent};
    bool ok = blob.size <= (size_t)config->part_size ? send_request(&upload, whole, err)
                                                     : put_in_parts(&upload, err);
    /* A whole key could crowd the reason out of the message. */
    return ok || td_fail_within(err, "cannot put s3://%s/%.200s", object->bucket, object->key);
}
