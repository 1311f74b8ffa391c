/* The keys that requests are signed with. Temporary ones rotate, so their files are read again for
 * each request. */
#ifndef TD_S3_CREDENTIALS_H
#define TD_S3_CREDENTIALS_H

#include "base/error.h"

/* As the --s3-* settings of these names. The texts must outlive the credentials. */
struct td_s3_key_sources {
    const char *access_key_id;
    const char *access_key_id_file, *secret_access_key_file, *session_token_file;
    const char *credentials_file, *profile;
    bool aws_credentials;
};

struct td_s3_keys {
    char *id, *secret;
    char *token; /* NULL unless they are temporary */
};

struct td_s3_credentials;

/* Reads the keys, or fails with a usage error. With no source, `*credentials` is NULL. */
bool td_s3_credentials_open(const struct td_s3_key_sources *sources,
                            struct td_s3_credentials **credentials, struct td_error *err);
void td_s3_credentials_free(struct td_s3_credentials *credentials);

/* Gives the current keys, on any thread. A file may be half written, so if it cannot be read this
 * gives the last good keys, and says why in `stale`. */
struct td_s3_keys td_s3_credentials_get(struct td_s3_credentials *credentials,
                                        struct td_error *stale);

void td_s3_keys_clear(struct td_s3_keys *keys);

#endif
