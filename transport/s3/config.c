#include "transport/s3/config.h"

#include <glib.h>
#include <unistd.h>

enum {
    MAX_TIMEOUT_MS = 60 * 60 * 1000
};

/* S3's limits. */
static const int64_t min_part_size = INT64_C(5) << 20, max_part_size = INT64_C(5) << 30;

static const char endpoint_form[] = "(?i)https?://([a-z0-9._-]+|\\[[0-9a-f:.]+\\])(:[0-9]{1,5})?/?";
static const char bucket_form[] = "[A-Za-z0-9][A-Za-z0-9._-]{2,62}";
static const char address_endpoint_form[] = ".*//(\\[.*|[0-9.]+(:.*|/)?)";
static const char host_bucket_form[] = "[a-z0-9]([a-z0-9-]|\\.(?=[a-z0-9]))*[a-z0-9]";
static const char region_form[] = "[A-Za-z0-9_-]{1,64}";

/* Servers and proxies may drop or resolve an empty, "." or ".." part of a path, which could lead
 * out of the bucket. Some take a backslash for a slash. */
static const char key_fault[] = "(\\A|[/\\\\])\\.{0,2}([/\\\\]|\\z)|[\\x00-\\x1f\\x7f]";

static bool has_form(const char *text, const char *form)
{
    g_autofree char *whole = g_strdup_printf("\\A(%s)\\z", form);
    return g_regex_match_simple(whole, text, G_REGEX_RAW, 0);
}

static bool all_have_form(char **names, const char *form)
{
    for (; *names; names++)
        if (!has_form(*names, form))
            return false;
    return true;
}

/* No value is quoted: a URL may hold a password. */
static const char *config_fault(const struct td_s3_config *config)
{
    if (!config->endpoint != !*config->buckets)
        return "--s3-endpoint and --s3-bucket go together";
    if (!config->endpoint)
        return NULL;
    if (!has_form(config->endpoint, endpoint_form))
        return "--s3-endpoint takes https://HOST[:PORT] or http://HOST[:PORT], and nothing more";
    if (!all_have_form(config->buckets, bucket_form))
        return "--s3-bucket takes names of 3 to 63 letters, digits, '.', '_' and '-'";
    if (!has_form(config->region, region_form))
        return "--s3-region takes a name such as eu-west-1";
    if (config->is_virtual_hosted && has_form(config->endpoint, address_endpoint_form))
        return "--s3-addressing virtual needs a host's name in --s3-endpoint, not an address";
    if (config->is_virtual_hosted && !all_have_form(config->buckets, host_bucket_form))
        return "--s3-addressing virtual needs each --s3-bucket to be a host's name in lower case";
    if (config->part_size < min_part_size || config->part_size > max_part_size)
        return "--s3-part-size must be from 5MiB to 5GiB";
    if (config->ca_file && access(config->ca_file, R_OK) != 0)
        return "--s3-ca-file cannot be read";
    if (config->timeout_ms < 1000 || config->timeout_ms > MAX_TIMEOUT_MS)
        return "--s3-timeout must be from 1s to 1h";
    return NULL;
}

bool td_s3_config_check(const struct td_s3_config *config, struct td_error *err)
{
    const char *fault = config_fault(config);
    return !fault || td_fail(err, TD_E_USAGE, "%s", fault);
}

/* False if the text is empty, too long or not UTF-8. */
static bool copy_name(char *name, size_t capacity, struct td_bytes text)
{
    if (!text.size || text.size >= capacity ||
        !g_utf8_validate_len((const char *)text.data, text.size, NULL))
        return false;
    memcpy(name, text.data, text.size);
    name[text.size] = '\0';
    return true;
}

bool td_s3_object_init(struct td_s3_object *object, struct td_bytes bucket, struct td_bytes key,
                       struct td_error *err)
{
    if (!copy_name(object->bucket, sizeof object->bucket, bucket) ||
        !has_form(object->bucket, bucket_form))
        return td_fail(
            err, TD_E_BAD_MESSAGE,
            "an object needs one \"bucket\" of 3 to 63 letters, digits, '.', '_' and '-'");
    if (!copy_name(object->key, sizeof object->key, key) ||
        g_regex_match_simple(key_fault, object->key, G_REGEX_RAW, 0))
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "an object needs one \"key\" of 1 to %zu bytes, with no control character "
                       "and no part that is empty, \".\" or \"..\"",
                       sizeof object->key - 1);
    return true;
}

char *td_s3_url(const struct td_s3_config *config, const struct td_s3_object *object,
                const char *query, struct td_error *err)
{
    if (!config->endpoint || !g_strv_contains((const char **)config->buckets, object->bucket)) {
        td_fail(err, TD_E_BUCKET_NOT_ALLOWED, "bucket %s is not one of --s3-bucket",
                object->bucket);
        return NULL;
    }
    /* Exactly the escapes of a signature's canonical path, since libcurl signs the path as it is.
     */
    g_autofree char *key = g_uri_escape_string(object->key, "/", false);
    const char *host = strstr(config->endpoint, "://") + strlen("://");
    GString *url = g_string_new_len(config->endpoint, host - config->endpoint);
    int host_size = (int)strcspn(host, "/");
    if (config->is_virtual_hosted)
        g_string_append_printf(url, "%s.%.*s/%s", object->bucket, host_size, host, key);
    else
        g_string_append_printf(url, "%.*s/%s%s%s", host_size, host, object->bucket, *key ? "/" : "",
                               key);
    if (query)
        g_string_append_printf(url, "?%s", query);
    return g_string_free(url, false);
}
