#include "transport/s3/credentials.h"

#include "base/json.h"
#include "base/secret.h"

#include <glib.h>

struct td_s3_credentials {
    struct td_s3_key_sources sources;
    char *shared_file; /* where AWS's tools keep their keys, if those are to be used */
    GMutex lock;
    struct td_s3_keys last;
};

/* NAME=VALUE, as in AWS's credentials file, a shell script or an environment file. */
static const char assignment_form[] =
    "\\A\\s*(?:export\\s+)?(\\w+)\\s*[=:]\\s*[\"']?(.*?)[\"']?\\s*\\z";
static const char section_form[] = "\\A\\s*\\[\\s*(?:profile\\s+)?(.*?)\\s*\\]";

void td_s3_keys_clear(struct td_s3_keys *keys)
{
    g_clear_pointer(&keys->id, g_free);
    g_clear_pointer(&keys->secret, g_free);
    g_clear_pointer(&keys->token, g_free);
}

static void set(char **field, const char *value)
{
    if (value && *value) {
        g_free(*field);
        *field = g_strdup(value);
    }
}

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

static void assign(struct td_s3_keys *keys, const char *name, const char *value)
{
    if (g_ascii_strcasecmp(name, "aws_access_key_id") == 0)
        set(&keys->id, value);
    else if (g_ascii_strcasecmp(name, "aws_secret_access_key") == 0)
        set(&keys->secret, value);
    else if (g_ascii_strcasecmp(name, "aws_session_token") == 0 ||
             g_ascii_strcasecmp(name, "aws_security_token") == 0)
        set(&keys->token, value);
}

/* Lines before the first section belong to the default profile. */
static void parse_profile(const char *text, const char *profile, struct td_s3_keys *keys)
{
    bool is_wanted = g_str_equal(profile, "default");
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) section = g_regex_split_simple(section_form, *line, 0, 0);
        g_auto(GStrv) assignment = g_regex_split_simple(assignment_form, *line, 0, 0);
        if (g_strv_length(section) > 1)
            is_wanted = g_str_equal(section[1], profile);
        else if (is_wanted && g_strv_length(assignment) > 2)
            assign(keys, assignment[1], assignment[2]);
    }
}

/* As a credential process prints it, or `aws sts`, which wraps it in "Credentials". */
static void parse_json(const char *text, struct td_s3_keys *keys)
{
    g_autoptr(cJSON) whole = cJSON_Parse(text);
    const cJSON *wrapped = cJSON_GetObjectItem(whole, "Credentials");
    const cJSON *json = wrapped ? wrapped : whole;
    set(&keys->id, cJSON_GetStringValue(cJSON_GetObjectItem(json, "AccessKeyId")));
    set(&keys->secret, cJSON_GetStringValue(cJSON_GetObjectItem(json, "SecretAccessKey")));
    set(&keys->token, cJSON_GetStringValue(cJSON_GetObjectItem(json, "Token")));
    set(&keys->token, cJSON_GetStringValue(cJSON_GetObjectItem(json, "SessionToken")));
}

static bool read_credentials_file(const char *origin, const char *path, const char *profile,
                                  struct td_s3_keys *keys, struct td_error *err)
{
    g_autofree char *text = td_secret_read_text(origin, path, err);
    if (!text)
        return false;
    if (*text == '{') {
        parse_json(text, keys);
        return (keys->id && keys->secret) ||
               td_fail(err, TD_E_USAGE,
                       "%s: the file is not JSON with AccessKeyId and SecretAccessKey", origin);
    }
    parse_profile(text, profile ? profile : "default", keys);
    return (keys->id && keys->secret) ||
           td_fail(err, TD_E_USAGE,
                   "%s: profile %s lacks aws_access_key_id or aws_secret_access_key", origin,
                   profile ? profile : "default");
}

static bool read_variables(struct td_s3_keys *keys, struct td_error *err)
{
    set(&keys->id, variable("AWS_ACCESS_KEY_ID"));
    set(&keys->secret, variable("AWS_SECRET_ACCESS_KEY"));
    set(&keys->token, variable("AWS_SECURITY_TOKEN"));
    set(&keys->token, variable("AWS_SESSION_TOKEN"));
    return keys->secret ||
           td_fail(err, TD_E_USAGE,
                   "--s3-aws-credentials: AWS_ACCESS_KEY_ID is set without AWS_SECRET_ACCESS_KEY");
}

static bool read_line(const char *flag, const char *path, char **field, struct td_error *err)
{
    if (path)
        *field = td_secret_read(flag, path, err);
    return !path || *field;
}

static bool read_source(const struct td_s3_credentials *credentials, struct td_s3_keys *keys,
                        struct td_error *err)
{
    const struct td_s3_key_sources *from = &credentials->sources;
    if (from->credentials_file)
        return read_credentials_file("--s3-credentials-file", from->credentials_file, from->profile,
                                     keys, err);
    if (credentials->shared_file)
        return read_credentials_file("--s3-aws-credentials found no AWS_ACCESS_KEY_ID, and tried "
                                     "AWS_SHARED_CREDENTIALS_FILE or ~/.aws/credentials",
                                     credentials->shared_file, from->profile, keys, err);
    if (from->aws_credentials)
        return read_variables(keys, err);
    if (from->access_key_id)
        keys->id = g_strdup(from->access_key_id);
    return read_line("--s3-access-key-id-file", from->access_key_id_file, &keys->id, err) &&
           read_line("--s3-secret-access-key-file", from->secret_access_key_file, &keys->secret,
                     err) &&
           read_line("--s3-session-token-file", from->session_token_file, &keys->token, err);
}

static bool fits_a_header(const char *text)
{
    return !text || g_regex_match_simple("\\A[!-~]+\\z", text, G_REGEX_RAW, 0);
}

/* Leaves the last keys as they are if it fails. */
static bool refresh(struct td_s3_credentials *credentials, struct td_error *err)
{
    struct td_s3_keys keys = {0};
    bool ok = read_source(credentials, &keys, err) &&
              ((fits_a_header(keys.id) && fits_a_header(keys.token)) ||
               td_fail(err, TD_E_USAGE,
                       "the key's id (--s3-access-key-id) or session token has white space or a "
                       "character that is not ASCII"));
    td_s3_keys_clear(ok ? &credentials->last : &keys);
    if (ok)
        credentials->last = keys;
    return ok;
}

static const char *sources_fault(const struct td_s3_key_sources *from)
{
    bool has_id = from->access_key_id || from->access_key_id_file;
    if (!!from->access_key_id + !!from->access_key_id_file + !!from->credentials_file +
            from->aws_credentials >
        1)
        return "give only one of --s3-access-key-id, --s3-access-key-id-file, "
               "--s3-credentials-file and --s3-aws-credentials";
    if (has_id != !!from->secret_access_key_file)
        return "--s3-access-key-id, or its file, and --s3-secret-access-key-file go together";
    if (from->session_token_file && !has_id)
        return "--s3-session-token-file needs --s3-access-key-id, or its file";
    if (from->profile && !from->credentials_file && !from->aws_credentials)
        return "--s3-profile needs --s3-credentials-file or --s3-aws-credentials";
    return NULL;
}

/* As in AWS's tools, a profile in a flag beats the variables' keys, and AWS_PROFILE does not. */
static void find_shared_file(struct td_s3_credentials *credentials)
{
    if (!credentials->sources.profile) {
        if (variable("AWS_ACCESS_KEY_ID"))
            return;
        credentials->sources.profile = variable("AWS_PROFILE");
    }
    const char *named = variable("AWS_SHARED_CREDENTIALS_FILE");
    credentials->shared_file =
        named ? g_strdup(named) : g_build_filename(g_get_home_dir(), ".aws", "credentials", NULL);
}

bool td_s3_credentials_open(const struct td_s3_key_sources *sources,
                            struct td_s3_credentials **credentials, struct td_error *err)
{
    *credentials = NULL;
    const char *fault = sources_fault(sources);
    if (fault)
        return td_fail(err, TD_E_USAGE, "%s", fault);
    if (!sources->secret_access_key_file && !sources->credentials_file && !sources->aws_credentials)
        return true;

    *credentials = g_new0(struct td_s3_credentials, 1);
    (*credentials)->sources = *sources;
    g_mutex_init(&(*credentials)->lock);
    if (sources->aws_credentials)
        find_shared_file(*credentials);
    if (!refresh(*credentials, err))
        g_clear_pointer(credentials, td_s3_credentials_free);
    return *credentials != NULL;
}

void td_s3_credentials_free(struct td_s3_credentials *credentials)
{
    if (!credentials)
        return;
    td_s3_keys_clear(&credentials->last);
    g_mutex_clear(&credentials->lock);
    g_free(credentials->shared_file);
    g_free(credentials);
}

/* Opening a pipe or a terminal again could wait for ever. */
static bool can_read_again(const struct td_s3_credentials *credentials)
{
    const struct td_s3_key_sources *from = &credentials->sources;
    const char *paths[] = {from->access_key_id_file, from->secret_access_key_file,
                           from->session_token_file, from->credentials_file,
                           credentials->shared_file};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && g_file_test(paths[i], G_FILE_TEST_EXISTS) &&
            !g_file_test(paths[i], G_FILE_TEST_IS_REGULAR))
            return false;
    return true;
}

struct td_s3_keys td_s3_credentials_get(struct td_s3_credentials *credentials,
                                        struct td_error *stale)
{
    g_mutex_lock(&credentials->lock);
    if (can_read_again(credentials))
        refresh(credentials, stale);
    const struct td_s3_keys *last = &credentials->last;
    struct td_s3_keys copy = {g_strdup(last->id), g_strdup(last->secret), g_strdup(last->token)};
    g_mutex_unlock(&credentials->lock);
    return copy;
}
