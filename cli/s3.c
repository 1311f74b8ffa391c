#include "cli/s3.h"

#include "transport/s3/transfer.h"

static bool read_service(const struct td_settings *settings, struct td_s3_config *s3,
                         struct td_error *err)
{
    *s3 = (struct td_s3_config){
        .endpoint = settings->s3_endpoint,
        .region = settings->s3_region,
        .is_virtual_hosted = g_str_equal(settings->s3_addressing, "virtual"),
        .part_size = (int64_t)MIN(settings->s3_part_size, INT64_MAX),
        .ca_file = settings->s3_ca_file,
        .timeout_ms = (int)MIN(settings->s3_timeout, INT32_MAX),
    };
    struct td_s3_key_sources sources = {
        .access_key_id = settings->s3_access_key_id,
        .access_key_id_file = settings->s3_access_key_id_file,
        .secret_access_key_file = settings->s3_secret_access_key_file,
        .session_token_file = settings->s3_session_token_file,
        .credentials_file = settings->s3_credentials_file,
        .profile = settings->s3_profile,
        .aws_credentials = settings->s3_aws_credentials,
    };
    return !s3->endpoint || td_s3_credentials_open(&sources, &s3->credentials, err);
}

/* Commands that take no --archive share their variables with those that do. */
static bool has_archive_in_s3(const struct td_settings *settings)
{
    return td_archive_is_s3(settings->archive ? settings->archive : g_getenv("TRACEDOCK_ARCHIVE"));
}

bool td_settings_s3(const struct td_settings *settings, struct td_s3_config *s3,
                    struct td_error *err)
{
    bool ok = read_service(settings, s3, err);
    s3->buckets = td_settings_split_lists(settings->s3_bucket);
    if (!*s3->buckets && has_archive_in_s3(settings))
        s3->endpoint = NULL; /* it is the archive's alone */
    return ok && td_s3_start(s3, err);
}

bool td_settings_archive(const struct td_settings *settings, struct td_archive **archive,
                         struct td_error *err)
{
    struct td_s3_config s3 = {0};
    *archive = NULL;
    if (!settings->archive)
        return true;
    if (td_archive_is_s3(settings->archive) && !read_service(settings, &s3, err))
        return false;
    *archive = td_archive_open(settings->archive, &s3, td_settings_spool_dir(settings), err);
    return *archive != NULL;
}
