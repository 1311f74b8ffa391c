/* Which S3 service and objects may be reached. Manifests are untrusted and choose what a worker
 * fetches, so they name only a bucket and a key, never a host. */
#ifndef TD_S3_CONFIG_H
#define TD_S3_CONFIG_H

#include "base/bytes.h"
#include "transport/s3/credentials.h"

struct td_s3_config {
    const char *endpoint; /* NULL if there is no S3 */
    const char *region;
    char **buckets;                        /* NULL-ended; uploads go to the first */
    bool is_virtual_hosted;                /* BUCKET.HOST/KEY in place of HOST/BUCKET/KEY */
    struct td_s3_credentials *credentials; /* NULL for unsigned requests */
    int64_t part_size;                     /* a bigger blob is put in parts */
    const char *ca_file;                   /* NULL for the system's certificates */
    int timeout_ms;                        /* to connect, or to stall */
};

struct td_s3_object {
    char bucket[64];
    char key[1025];
};

/* Fails with a usage error that names the flag. */
bool td_s3_config_check(const struct td_s3_config *config, struct td_error *err);

/* Fails with TD_E_BAD_MESSAGE unless every server would take these names literally. */
bool td_s3_object_init(struct td_s3_object *object, struct td_bytes bucket, struct td_bytes key,
                       struct td_error *err);

/* The object's URL, which the caller frees. NULL if its bucket is not one of the configured.
 * `query` may be NULL. */
char *td_s3_url(const struct td_s3_config *config, const struct td_s3_object *object,
                const char *query, struct td_error *err);

#endif
