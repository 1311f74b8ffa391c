#include "transport/s3/refusal.h"

#include <glib.h>

/* The replies that leave no doubt. */
static const struct {
    const char *code;
    const char *words; /* that the reply must have too */
    enum td_code verdict;
} plain_replies[] = {
    {"NoSuchKey", "", TD_E_OBJECT_MISSING},
    {"InvalidObjectState", "", TD_E_OBJECT_MISSING}, /* archived */
    {"KeyTooLongError", "", TD_E_BAD_MESSAGE},
    {"InvalidURI", "", TD_E_BAD_MESSAGE},
    {"XMinioInvalidObjectName", "", TD_E_BAD_MESSAGE},
    {"InvalidRequest", "Server Side Encryption", TD_E_OBJECT_UNREADABLE}, /* a customer's key */
    {"AuthorizationHeaderMalformed", "", TD_E_S3_MISCONFIGURED},
    {"ExpiredToken", "", TD_E_S3_MISCONFIGURED},
    {"InvalidAccessKeyId", "", TD_E_S3_MISCONFIGURED},
    {"InvalidToken", "", TD_E_S3_MISCONFIGURED},
    {"NoSuchBucket", "", TD_E_S3_MISCONFIGURED},
    {"RequestTimeTooSkewed", "", TD_E_S3_MISCONFIGURED},
};

static GMutex lock;
static GHashTable *last_read; /* a key for each bucket */

void td_s3_note_readable(const struct td_s3_object *object)
{
    g_mutex_lock(&lock);
    if (!last_read)
        last_read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(last_read, g_strdup(object->bucket), g_strdup(object->key));
    g_mutex_unlock(&lock);
}

static char *last_read_key(const char *bucket)
{
    g_mutex_lock(&lock);
    char *key = last_read ? g_strdup(g_hash_table_lookup(last_read, bucket)) : NULL;
    g_mutex_unlock(&lock);
    return key;
}

struct inquiry {
    const struct td_s3_config *config;
    const struct td_s3_request *refused;
    struct td_s3_reply reply; /* the latest */
};

static bool ask(struct inquiry *inquiry, struct td_s3_request request)
{
    struct td_error ignored;
    request.method = "GET";
    request.cancel = inquiry->refused->cancel;
    return td_s3_send(inquiry->config, &request, &inquiry->reply, &ignored);
}

/* Asks for the first byte of an object other than the refused one. */
static bool can_read(struct inquiry *inquiry, const char *key)
{
    const struct td_s3_object *refused = inquiry->refused->object;
    struct td_s3_object other;
    struct td_error ignored;
    inquiry->reply = (struct td_s3_reply){0};
    if (!key || g_str_equal(key, refused->key) ||
        !td_s3_object_init(&other, td_str(refused->bucket), td_str(key), &ignored))
        return false;
    /* The status decides: a server that ignores the range sends more than the reply takes. */
    ask(inquiry, (struct td_s3_request){.object = &other, .header = "Range: bytes=0-0"});
    if (inquiry->reply.status / 100 != 2)
        return false;
    td_s3_note_readable(&other);
    return true;
}

/* Whether one of the first few objects whose keys start with `prefix` can be read. */
static bool can_read_listed(struct inquiry *inquiry, const char *prefix, bool *may_list)
{
    struct td_s3_object bucket = *inquiry->refused->object;
    *bucket.key = '\0';
    g_autofree char *escaped = g_uri_escape_string(prefix, NULL, false);
    g_autofree char *query = g_strconcat("list-type=2&max-keys=5&prefix=", escaped, NULL);
    if (!ask(inquiry, (struct td_s3_request){.object = &bucket, .query = query})) {
        *may_list |= inquiry->reply.status / 100 != 4; /* an outage proves nothing */
        return false;
    }
    *may_list = true;
    g_auto(GStrv) keys = td_s3_elements(&inquiry->reply, "Key");
    for (char **key = keys; *key; key++)
        if (can_read(inquiry, *key))
            return true;
    return false;
}

static bool can_read_others(struct inquiry *inquiry)
{
    const struct td_s3_object *refused = inquiry->refused->object;
    const char *slash = strrchr(refused->key, '/');
    g_autofree char *folder =
        g_strndup(refused->key, slash ? (gsize)(slash + 1 - refused->key) : 0);
    g_autofree char *known = last_read_key(refused->bucket);
    bool may_list = false;
    if (can_read(inquiry, known) || can_read_listed(inquiry, folder, &may_list) ||
        (*folder && can_read_listed(inquiry, "", &may_list)))
        return true;
    if (may_list || known)
        return false;

    /* A service tells one who may not list that a key is absent only if they could have read it. */
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *absent = g_strconcat(folder, name, NULL);
    return !can_read(inquiry, absent) && g_str_equal(inquiry->reply.code, "NoSuchKey");
}

enum td_code td_s3_judge_refusal(const struct td_s3_config *config,
                                 const struct td_s3_request *request,
                                 const struct td_s3_reply *reply)
{
    for (size_t i = 0; i < G_N_ELEMENTS(plain_replies); i++)
        if (g_str_equal(reply->code, plain_replies[i].code) &&
            strstr(reply->text, plain_replies[i].words))
            return plain_replies[i].verdict;
    struct inquiry inquiry = {.config = config, .refused = request};
    return reply->status / 100 == 4 && can_read_others(&inquiry) ? TD_E_OBJECT_UNREADABLE
                                                                 : TD_E_S3_MISCONFIGURED;
}
