#include "transport/webhook.h"

#include "base/secret.h"
#include "transport/curl/setup.h"

#include <glib.h>
#include <inttypes.h>

#define SECRET_PREFIX "whsec_"

enum {
    CONNECT_TIMEOUT_S = 5,
    /* The specification's bounds, in bytes. */
    SHORTEST_KEY = 24,
    LONGEST_KEY = 64,
};

struct td_webhook {
    char *url;
    GPtrArray *keys; /* of GBytes */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

static bool check_url(const char *url, struct td_error *err)
{
    g_autoptr(CURLU) parts = curl_url();
    if (g_regex_match_simple("\\Ahttps?://[^/]", url, G_REGEX_CASELESS | G_REGEX_RAW, 0) &&
        curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK)
        return true;
    return td_fail(err, TD_E_USAGE, "--webhook-url takes an https:// or http:// URL");
}

/* NULL if the line is no secret. */
static GBytes *decode_key(const char *line)
{
    if (!g_regex_match_simple("\\A" SECRET_PREFIX "[A-Za-z0-9+/]+={0,2}\\z", line, 0, 0))
        return NULL;
    const char *base64 = line + strlen(SECRET_PREFIX);
    size_t size = 0;
    g_autofree guchar *key = g_base64_decode(base64, &size);
    bool is_sound = strlen(base64) % 4 == 0 && size >= SHORTEST_KEY && size <= LONGEST_KEY;
    return is_sound ? g_bytes_new(key, size) : NULL;
}

static bool read_keys(const char *path, GPtrArray *keys, struct td_error *err)
{
    g_autofree char *text = td_secret_read_text("--webhook-secret-file", path, err);
    if (!text)
        return false;
    g_auto(GStrv) lines = g_regex_split_simple("\\s+", text, 0, 0);
    for (size_t i = 0; lines[i]; i++) {
        GBytes *key = decode_key(lines[i]);
        if (!key)
            return td_fail(err, TD_E_USAGE,
                           "--webhook-secret-file: a secret is " SECRET_PREFIX " and the base64 of "
                           "%d to %d random bytes, as from `openssl rand -base64 32`",
                           SHORTEST_KEY, LONGEST_KEY);
        g_ptr_array_add(keys, key);
    }
    return true;
}

bool td_webhook_open(const char *url, const char *secret_file, struct td_webhook **webhook,
                     struct td_error *err)
{
    *webhook = NULL;
    if (!url != !secret_file)
        return td_fail(err, TD_E_USAGE,
                       "give both --webhook-url and --webhook-secret-file, or neither");
    if (!url)
        return true;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (!td_curl_start(err) || !check_url(url, err) || !read_keys(secret_file, keys, err))
        return false;
    *webhook = g_new(struct td_webhook, 1);
    **webhook = (struct td_webhook){g_strdup(url), g_steal_pointer(&keys)};
    return true;
}

void td_webhook_close(struct td_webhook *webhook)
{
    if (!webhook)
        return;
    g_ptr_array_unref(webhook->keys);
    g_free(webhook->url);
    g_free(webhook);
}

static char *sign(GBytes *key, const char *content)
{
    g_autoptr(GHmac) hmac =
        g_hmac_new(G_CHECKSUM_SHA256, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    g_hmac_update(hmac, (const guchar *)content, -1);
    uint8_t digest[32];
    size_t size = sizeof digest;
    g_hmac_get_digest(hmac, digest, &size);
    return g_base64_encode(digest, size);
}

static struct curl_slist *signed_headers(const struct td_webhook *webhook,
                                         const struct td_webhook_post *post)
{
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    g_autofree char *content = g_strdup_printf("%s.%" PRId64 ".%s", post->id, now, post->body);
    g_autoptr(GString) signatures = g_string_new("webhook-signature:");
    for (guint i = 0; i < webhook->keys->len; i++) {
        g_autofree char *signature = sign(webhook->keys->pdata[i], content);
        g_string_append_printf(signatures, " v1,%s", signature);
    }
    g_autofree char *id = g_strconcat("webhook-id: ", post->id, NULL);
    g_autofree char *timestamp = g_strdup_printf("webhook-timestamp: %" PRId64, now);
    g_autofree char *type = g_strconcat("Content-Type: ", post->content_type, NULL);
    const char *lines[] = {id, timestamp, signatures->str, type};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        headers = curl_slist_append(headers, lines[i]);
    return headers;
}

/* The status is all that counts, so the transfer ends at the first byte of a body. */
static size_t refuse_body(G_GNUC_UNUSED const char *data, G_GNUC_UNUSED size_t size,
                          G_GNUC_UNUSED size_t count, G_GNUC_UNUSED void *context)
{
    return 0;
}

static int is_cancelled(void *cancel, G_GNUC_UNUSED curl_off_t to_get, G_GNUC_UNUSED curl_off_t got,
                        G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    return *(const atomic_bool *)cancel;
}

static CURLcode perform(CURL *curl, const struct td_webhook *webhook,
                        const struct td_webhook_post *post)
{
    struct curl_slist *headers = signed_headers(webhook, post);
    td_curl_set_url(curl, webhook->url);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TD_WEBHOOK_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post->body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, refuse_body);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post->cancel);
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return code;
}

bool td_webhook_send(const struct td_webhook *webhook, const struct td_webhook_post *post,
                     int64_t *retry_after_s, struct td_error *err)
{
    g_autoptr(CURL) curl = curl_easy_init();
    CURLcode code = perform(curl, webhook, post);
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    *retry_after_s = retry_after;

    if (status / 100 == 2)
        return true;
    if (status >= 300)
        return td_fail(err, TD_E_SYSTEM, "the webhook answered %ld%s", status,
                       status / 100 == 3 ? ", and redirects are not followed" : "");
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return td_fail(err, TD_E_CANCELLED, "stopped while waiting for the webhook");
    return td_fail(err, TD_E_SYSTEM, "no answer from the webhook: %s", curl_easy_strerror(code));
}
