/* The S3 settings, which serve both the blobs of manifests and the archive. */
#ifndef TD_CLI_S3_H
#define TD_CLI_S3_H

#include "cli/settings.h"
#include "transport/archive.h"

/* For manifests. Whatever the result, the caller frees the buckets and the credentials. */
bool td_settings_s3(const struct td_settings *settings, struct td_s3_config *s3,
                    struct td_error *err);

/* Without --archive it succeeds, and `*archive` is NULL. */
bool td_settings_archive(const struct td_settings *settings, struct td_archive **archive,
                         struct td_error *err);

#endif
