#include "transport/s3/transfer.h"

#include "base/spool.h"

#include <curl/curl.h>
#include <inttypes.h>

enum {
    HTTP_OK = 200,
    MAX_COMPLAINT_SIZE = 4096,
    STALLED_BYTES_PER_SECOND = 1024,
    PUT_ATTEMPTS = 4,
    FIRST_BACKOFF_MS = 250,
    /* Older versions do not sign the payload's digest that a header gives them. */
    FIRST_SIGNING_LIBCURL = 0x075700,
};

static const uint64_t max_put_size = UINT64_C(5) << 30;

/* The replies that blame one object. Any other, such as a 404 for the bucket or from a server that
 * is not S3, would befall every upload alike, and must not make dead letters of them all. */
static const struct {
    const char *name;
    enum td_code code;
} object_faults[] = {
    {"NoSuchKey", TD_E_OBJECT_MISSING},
    {"InvalidObjectState", TD_E_OBJECT_MISSING}, /* archived */
    {"KeyTooLongError", TD_E_BAD_MESSAGE},
    {"InvalidURI", TD_E_BAD_MESSAGE},
    {"XMinioInvalidObjectName", TD_E_BAD_MESSAGE},
};

struct transfer {
    CURL *curl;
    const atomic_bool *cancel;
    struct td_error failure; /* why a callback ended the transfer, or TD_OK */
    long status;
    char complaint[MAX_COMPLAINT_SIZE]; /* the start of a reply that is not the object */
    size_t complaint_size;

    bool is_put;
    struct td_bytes unsent;
    bool (*report)(void *context, double done);
    void *context;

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
    if (config->access_key_id && version->version_num < FIRST_SIGNING_LIBCURL)
        return td_fail(err, TD_E_USAGE,
                       "signing for S3 needs libcurl 7.87 or later, and this is %s",
                       version->version);
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           td_fail(err, TD_E_SYSTEM, "cannot start libcurl");
}

static bool write_object(struct transfer *transfer, struct td_bytes bytes)
{
    curl_off_t announced; /* -1 if it was not */
    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    bool is_first = transfer->written == 0;
    transfer->written += bytes.size;
    if (MAX(transfer->written, (uint64_t)MAX(announced, 0)) > transfer->max_size)
        return td_fail(&transfer->failure, TD_E_TOO_LARGE, "it has more than %" PRIu64 " bytes",
                       transfer->max_size);
    if (is_first && announced > 0 && !td_spool_reserve(transfer->fd, announced, &transfer->failure))
        return false;
    return td_spool_write(transfer->fd, bytes, &transfer->failure);
}

/* Taking less than is given ends the transfer. */
static size_t on_data(char *data, size_t one, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    size *= one;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    if (!transfer->is_put && transfer->status == HTTP_OK)
        return write_object(transfer, td_bytes(data, size)) ? size : 0;

    size_t kept = MIN(size, sizeof transfer->complaint - 1 - transfer->complaint_size);
    memcpy(transfer->complaint + transfer->complaint_size, data, kept);
    transfer->complaint_size += kept;
    return kept;
}

static size_t on_room(char *room, size_t one, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    struct td_bytes piece = td_bytes_head(transfer->unsent, one * size);
    memcpy(room, piece.data, piece.size);
    transfer->unsent = td_bytes_skip(transfer->unsent, piece.size);
    return piece.size;
}

/* Also called about once a second while nothing moves. */
static int on_progress(void *argument, G_GNUC_UNUSED curl_off_t to_receive,
                       G_GNUC_UNUSED curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
    struct transfer *transfer = argument;
    if (transfer->is_put && to_send > 0)
        transfer->report(transfer->context, (double)sent / (double)to_send);
    if (transfer->cancel && *transfer->cancel)
        td_fail(&transfer->failure, TD_E_CANCELLED, "stopped while waiting for S3");
    return transfer->failure.code != TD_OK;
}

static void set_connection(CURL *curl, const struct td_s3_config *config)
{
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* whatever the environment says */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tracedock/" TD_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)config->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, (long)STALLED_BYTES_PER_SECOND);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)config->timeout_ms / 1000);
    if (config->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (config->access_key_id) {
        g_autofree char *scope = g_strdup_printf("aws:amz:%s:s3", config->region);
        curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope);
        curl_easy_setopt(curl, CURLOPT_USERNAME, config->access_key_id);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, config->secret_access_key);
    }
}

static void set_callbacks(CURL *curl, struct transfer *transfer)
{
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (transfer->is_put) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->unsent.size);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_room);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
    }
}

static enum td_code classify(const struct transfer *transfer, const char *name)
{
    long status = transfer->status;
    if (status >= 500 || status == 408 || status == 429 || g_str_equal(name, "RequestTimeout"))
        return TD_E_S3_UNAVAILABLE;
    for (size_t i = 0; !transfer->is_put && i < G_N_ELEMENTS(object_faults); i++)
        if (g_str_equal(name, object_faults[i].name))
            return object_faults[i].code;
    return TD_E_S3_MISCONFIGURED;
}

/* Only the reply's code is quoted, because the rest may repeat the request's credentials. */
static bool fail_by_status(const struct transfer *transfer, struct td_error *err)
{
    g_auto(GStrv) parts = g_regex_split_simple("<Code>([A-Za-z0-9]{1,64})</Code>",
                                               transfer->complaint, G_REGEX_RAW, 0);
    const char *name = g_strv_length(parts) > 1 ? parts[1] : "no code";
    long status = transfer->status;
    return td_fail(err, classify(transfer, name), "HTTP %ld (%s)%s", status, name,
                   status / 100 == 3
                       ? "; redirects are not followed, so check --s3-endpoint and --s3-region"
                       : "");
}

static bool check_end(const struct transfer *transfer, CURLcode result, const char *reason,
                      struct td_error *err)
{
    if (transfer->failure.code != TD_OK) {
        *err = transfer->failure;
        return false;
    }
    if (transfer->status > HTTP_OK)
        return fail_by_status(transfer, err);
    if (result == CURLE_OK && transfer->status == HTTP_OK)
        return true;
    bool is_untrusted =
        result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    return td_fail(err, is_untrusted ? TD_E_S3_MISCONFIGURED : TD_E_S3_UNAVAILABLE, "%s",
                   *reason ? reason : curl_easy_strerror(result));
}

static bool perform(const struct td_s3_config *config, const struct td_s3_object *object,
                    const struct td_sha256 *payload, struct transfer *transfer,
                    struct td_error *err)
{
    g_autofree char *url = td_s3_url(config, object, err);
    if (!url)
        return false;
    CURL *curl = transfer->curl = curl_easy_init();
    if (!curl)
        return td_fail(err, TD_E_SYSTEM, "cannot start libcurl");

    char reason[CURL_ERROR_SIZE] = "";
    g_autofree char *digest = g_strconcat("x-amz-content-sha256: ", payload->hex, NULL);
    struct curl_slist *headers = curl_slist_append(NULL, digest);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
    set_connection(curl, config);
    set_callbacks(curl, transfer);

    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    /* A whole key could crowd the reason out of the message. */
    return check_end(transfer, result, reason, err) ||
           td_fail_within(err, "cannot %s s3://%s/%.200s", transfer->is_put ? "put" : "get",
                          object->bucket, object->key);
}

bool td_s3_fetch(const struct td_s3_config *config, const struct td_s3_object *object,
                 uint64_t max_size, const atomic_bool *cancel, int fd, struct td_error *err)
{
    struct td_sha256 no_payload = td_sha256_of(td_str(""));
    struct transfer transfer = {.cancel = cancel, .fd = fd, .max_size = max_size};
    return perform(config, object, &no_payload, &transfer, err);
}

bool td_s3_check_put_size(size_t size, struct td_error *err)
{
    return size <= max_put_size ||
           td_fail(err, TD_E_TOO_LARGE,
                   "the file has %zu bytes, and S3 takes 5 GiB in one request; without "
                   "--s3-endpoint and --s3-bucket it goes through Kafka, in chunks",
                   size);
}

bool td_s3_put(const struct td_s3_config *config, const struct td_s3_object *object,
               struct td_bytes blob, const struct td_sha256 *sha256,
               bool (*report)(void *context, double done), void *context, struct td_error *err)
{
    for (int attempt = 1;; attempt++) {
        struct transfer transfer = {
            .is_put = true, .unsent = blob, .report = report, .context = context};
        if (perform(config, object, sha256, &transfer, err))
            return true;
        if (err->code != TD_E_S3_UNAVAILABLE || attempt == PUT_ATTEMPTS)
            return false;
        g_usleep((FIRST_BACKOFF_MS * G_TIME_SPAN_MILLISECOND) << (attempt - 1));
    }
}
