#include "transport/s3/transfer.h"

#include "base/spool.h"
#include "transport/curl/setup.h"
#include "transport/s3/refusal.h"

#include <inttypes.h>

enum {
    /* Older versions do not sign the payload's digest that a header gives them. */
    FIRST_SIGNING_LIBCURL = 0x075700,
};

struct download {
    int fd;
    uint64_t max_size, written;
};

bool td_s3_start(const struct td_s3_config *config, struct td_error *err)
{
    if (!td_s3_config_check(config, err))
        return false;
    if (!config->endpoint)
        return true;
    const curl_version_info_data *version = curl_version_info(CURLVERSION_NOW);
    if (config->credentials && version->version_num < FIRST_SIGNING_LIBCURL)
        return td_fail(err, TD_E_USAGE,
                       "signing for S3 needs libcurl 7.87 or later, and this is %s",
                       version->version);
    return td_curl_start(err);
}

static bool write_piece(void *context, struct td_bytes piece, uint64_t announced,
                        struct td_error *err)
{
    struct download *download = context;
    bool is_first = download->written == 0;
    download->written += piece.size;
    if (MAX(download->written, announced) > download->max_size)
        return td_fail(err, TD_E_TOO_LARGE, "it has more than %" PRIu64 " bytes",
                       download->max_size);
    if (is_first && announced && !td_spool_reserve(download->fd, (int64_t)announced, err))
        return false;
    return td_spool_write(download->fd, piece, err);
}

bool td_s3_fetch(const struct td_s3_config *config, const struct td_s3_object *object,
                 uint64_t max_size, const atomic_bool *cancel, int fd, struct td_error *err)
{
    struct download download = {.fd = fd, .max_size = max_size};
    struct td_s3_request request = {.method = "GET",
                                    .object = object,
                                    .cancel = cancel,
                                    .on_content = write_piece,
                                    .context = &download};
    struct td_s3_reply reply;
    if (td_s3_send(config, &request, &reply, err)) {
        td_s3_note_readable(object);
        return true;
    }
    if (err->code == TD_E_S3_MISCONFIGURED)
        err->code = td_s3_judge_refusal(config, &request, &reply);
    /* A whole key could crowd the reason out of the message. */
    return td_fail_within(err, "cannot get s3://%s/%.200s", object->bucket, object->key);
}

bool td_s3_reach(const struct td_s3_config *config, const struct td_s3_object *object,
                 struct td_error *err)
{
    /* One who may not list the bucket is denied a key that is absent. */
    static const char *const answers[] = {"NoSuchKey", "AccessDenied", NULL};
    struct td_s3_request request = {
        .method = "GET", .object = object, .header = "Range: bytes=0-0"};
    struct td_s3_reply reply;
    return td_s3_send(config, &request, &reply, err) || g_strv_contains(answers, reply.code) ||
           td_fail_within(err, "cannot reach s3://%s", object->bucket);
}

bool td_s3_delete(const struct td_s3_config *config, const struct td_s3_object *object,
                  const char *upload_id, struct td_error *err)
{
    g_autofree char *id = upload_id ? g_uri_escape_string(upload_id, NULL, false) : NULL;
    g_autofree char *query = id ? g_strconcat("uploadId=", id, NULL) : NULL;
    struct td_s3_request request = {.method = "DELETE", .object = object, .query = query};
    struct td_s3_reply reply;
    return td_s3_send(config, &request, &reply, err) ||
           g_str_equal(reply.code, id ? "NoSuchUpload" : "NoSuchKey") ||
           td_fail_within(err, "cannot delete s3://%s/%.200s", object->bucket, object->key);
}
