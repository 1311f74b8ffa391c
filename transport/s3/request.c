#include "transport/s3/request.h"

#include "transport/curl/setup.h"

#include <glib.h>

enum {
    HTTP_OK = 200,
    HTTP_REDIRECTION = 300,
    STALLED_BYTES_PER_SECOND = 1024,
    SLOW_ANSWER_TIMEOUTS = 20,
    MD5_SIZE = 16,
};

/* Codes of passing trouble that need not come with a status that says so. */
static const char *const passing_codes[] = {
    "RequestTimeout",   "InternalError",           "SlowDown",
    "OperationAborted", "KMS.ThrottlingException", NULL};

struct exchange {
    CURL *curl;
    const struct td_s3_request *request;
    struct td_s3_reply *reply;
    struct td_source unsent;
    size_t text_size;
    struct td_error failure; /* why a callback ended the exchange, or TD_OK */
    char reason[CURL_ERROR_SIZE];
};

static bool keep_text(struct exchange *exchange, struct td_bytes piece)
{
    /* A slow answer begins with any amount of it, to keep the connection open. */
    while (!exchange->text_size && piece.size && g_ascii_isspace(*piece.data))
        piece = td_bytes_skip(piece, 1);
    size_t kept = MIN(piece.size, sizeof exchange->reply->text - 1 - exchange->text_size);
    if (kept)
        memcpy(exchange->reply->text + exchange->text_size, piece.data, kept);
    exchange->text_size += kept;
    return kept == piece.size;
}

/* Taking less than is given ends the exchange. */
static size_t on_data(char *data, size_t one, size_t size, void *argument)
{
    struct exchange *exchange = argument;
    const struct td_s3_request *request = exchange->request;
    struct td_bytes piece = td_bytes(data, one * size);
    curl_off_t announced; /* -1 if it was not */
    curl_easy_getinfo(exchange->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &exchange->reply->status);
    bool is_taken = request->on_content && exchange->reply->status == HTTP_OK
                        ? request->on_content(request->context, piece, (uint64_t)MAX(announced, 0),
                                              &exchange->failure)
                        : keep_text(exchange, piece);
    return is_taken ? piece.size : 0;
}

static size_t on_header(char *data, size_t one, size_t size, void *argument)
{
    static const char name[] = "ETag:";
    struct td_s3_reply *reply = argument;
    g_autofree char *line = g_strndup(data, one * size);
    if (g_ascii_strncasecmp(line, name, strlen(name)) == 0)
        g_strlcpy(reply->etag, g_strstrip(line + strlen(name)), sizeof reply->etag);
    return one * size;
}

static size_t on_room(char *room, size_t one, size_t size, void *argument)
{
    struct exchange *exchange = argument;
    struct td_source piece = td_source_part(exchange->unsent, 0, one * size);
    if (!td_source_read(piece, room, &exchange->failure))
        return CURL_READFUNC_ABORT;
    exchange->unsent = td_source_part(exchange->unsent, piece.size, UINT64_MAX);
    return piece.size;
}

/* Also called about once a second while nothing moves. */
static int on_progress(void *argument, G_GNUC_UNUSED curl_off_t to_receive,
                       G_GNUC_UNUSED curl_off_t received, G_GNUC_UNUSED curl_off_t to_send,
                       curl_off_t sent)
{
    struct exchange *exchange = argument;
    const struct td_s3_request *request = exchange->request;
    if (request->on_sent)
        request->on_sent(request->context, (uint64_t)sent);
    if (request->cancel && *request->cancel)
        td_fail(&exchange->failure, TD_E_CANCELLED, "stopped while waiting for S3");
    return exchange->failure.code != TD_OK;
}

static void set_connection(CURL *curl, const struct td_s3_config *config, bool answers_slowly)
{
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)config->timeout_ms);
    if (answers_slowly) {
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms * SLOW_ANSWER_TIMEOUTS);
    } else {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, (long)STALLED_BYTES_PER_SECOND);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)config->timeout_ms / 1000);
    }
    if (config->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static void set_signing(CURL *curl, const char *region, const struct td_s3_keys *keys)
{
    g_autofree char *scope = g_strdup_printf("aws:amz:%s:s3", region);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope);
    curl_easy_setopt(curl, CURLOPT_USERNAME, keys->id);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, keys->secret);
}

static bool has_body(const struct td_s3_request *request)
{
    return g_str_equal(request->method, "PUT") || g_str_equal(request->method, "POST");
}

static void set_callbacks(CURL *curl, struct exchange *exchange)
{
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange->reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (has_body(exchange->request)) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)exchange->unsent.size);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_room);
        curl_easy_setopt(curl, CURLOPT_READDATA, exchange);
    }
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
                                     const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    return curl_slist_append(headers, line);
}

static void add_to_checksum(void *checksum, struct td_bytes piece)
{
    g_checksum_update(checksum, piece.data, (gssize)piece.size);
}

static char *md5_in_base64(struct td_source body, struct td_error *err)
{
    uint8_t raw[MD5_SIZE];
    gsize size = sizeof raw;
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    if (!td_source_each_piece(body, add_to_checksum, md5, err))
        return NULL;
    g_checksum_get_digest(md5, raw, &size);
    return g_base64_encode(raw, size);
}

static struct curl_slist *make_headers(const struct td_s3_request *request, const char *token,
                                       struct td_error *err)
{
    struct td_sha256 sha256;
    if (request->body_sha256)
        sha256 = *request->body_sha256;
    else if (!td_source_sha256(request->body, &sha256, err))
        return NULL;
    /* Object Lock demands a checksum, and this is the one that every service knows. */
    bool needs_md5 = g_str_equal(request->method, "PUT");
    g_autofree char *md5 = needs_md5 ? md5_in_base64(request->body, err) : NULL;
    if (needs_md5 && !md5)
        return NULL;

    struct curl_slist *headers = add_header(NULL, "x-amz-content-sha256", sha256.hex);
    if (md5)
        headers = add_header(headers, "Content-MD5", md5);
    if (token)
        headers = add_header(headers, "x-amz-security-token", token);
    return request->header ? curl_slist_append(headers, request->header) : headers;
}

char **td_s3_elements(const struct td_s3_reply *reply, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("<%s>([^<&]+)</%s>", name, name);
    g_auto(GStrv) parts = g_regex_split_simple(pattern, reply->text, G_REGEX_RAW, 0);
    unsigned count = g_strv_length(parts) / 2; /* what matched lies between what did not */
    char **texts = g_new0(char *, count + 1);
    for (unsigned i = 0; i < count; i++)
        texts[i] = g_strdup(parts[2 * i + 1]);
    return texts;
}

static void read_reply(CURL *curl, struct td_s3_reply *reply)
{
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    g_auto(GStrv) codes = td_s3_elements(reply, "Code");
    if (*codes && g_regex_match_simple("\\A[A-Za-z0-9.]{1,64}\\z", *codes, G_REGEX_RAW, 0))
        g_strlcpy(reply->code, *codes, sizeof reply->code);
}

/* Only the reply's code is quoted, because the rest may repeat the request's credentials. */
static bool fail_by_reply(const struct td_s3_reply *reply, struct td_error *err)
{
    long status = reply->status;
    bool may_pass = status >= 500 || status == 408 || status == 429 ||
                    g_strv_contains(passing_codes, reply->code);
    return td_fail(err, may_pass ? TD_E_S3_UNAVAILABLE : TD_E_S3_MISCONFIGURED, "HTTP %ld (%s)%s",
                   status, *reply->code ? reply->code : "no code",
                   status / 100 == 3
                       ? "; redirects are not followed, so check --s3-endpoint and --s3-region"
                       : "");
}

static bool check_end(const struct exchange *exchange, CURLcode result, struct td_error *err)
{
    if (exchange->failure.code != TD_OK) {
        *err = exchange->failure;
        return false;
    }
    /* A slow answer says 200 before it knows, and then may hold an error. */
    const struct td_s3_reply *reply = exchange->reply;
    if (reply->status >= HTTP_REDIRECTION || (exchange->request->answers_slowly && *reply->code) ||
        (reply->status > HTTP_OK && (exchange->request->on_content || has_body(exchange->request))))
        return fail_by_reply(reply, err);
    if (result == CURLE_OK && reply->status >= HTTP_OK)
        return true;
    bool is_untrusted =
        result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    return td_fail(err, is_untrusted ? TD_E_S3_MISCONFIGURED : TD_E_S3_UNAVAILABLE, "%s",
                   *exchange->reason ? exchange->reason : curl_easy_strerror(result));
}

static bool perform(const struct td_s3_config *config, const char *url,
                    const struct td_s3_keys *keys, struct exchange *exchange, struct td_error *err)
{
    CURL *curl = exchange->curl = curl_easy_init();
    if (!curl)
        return td_fail(err, TD_E_SYSTEM, "cannot start libcurl");
    struct curl_slist *headers = make_headers(exchange->request, keys->token, err);
    if (!headers) {
        curl_easy_cleanup(curl);
        return false;
    }
    td_curl_set_url(curl, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->reason);
    set_connection(curl, config, exchange->request->answers_slowly);
    if (keys->id)
        set_signing(curl, config->region, keys);
    set_callbacks(curl, exchange);

    CURLcode result = curl_easy_perform(curl);
    read_reply(curl, exchange->reply);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return check_end(exchange, result, err);
}

bool td_s3_send(const struct td_s3_config *config, const struct td_s3_request *request,
                struct td_s3_reply *reply, struct td_error *err)
{
    *reply = (struct td_s3_reply){0};
    g_autofree char *url = td_s3_url(config, request->object, request->query, err);
    if (!url)
        return false;
    struct td_error stale = {0};
    struct td_s3_keys keys = {0};
    if (config->credentials)
        keys = td_s3_credentials_get(config->credentials, &stale);

    struct exchange exchange = {.request = request, .reply = reply, .unsent = request->body};
    bool ok = perform(config, url, &keys, &exchange, err);
    td_s3_keys_clear(&keys);
    if (!ok && err->code == TD_E_S3_MISCONFIGURED && stale.code != TD_OK)
        td_fail_within(err, "with the earlier keys (%s)", stale.message);
    return ok;
}
