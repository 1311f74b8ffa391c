/* Gets and puts objects in S3, with libcurl.
 *
 * Requests go to the configured endpoint alone: through no proxy, after no redirect, and with no
 * credentials but the configured ones. Each call makes its own connection, on any thread. */
#ifndef TD_S3_TRANSFER_H
#define TD_S3_TRANSFER_H

#include "base/source.h"
#include "transport/s3/config.h"

#include <stdatomic.h>

/* Call it once, before any other thread exists. It checks the configuration. */
bool td_s3_start(const struct td_s3_config *config, struct td_error *err);

/* Writes the object to the empty file `fd`, and fails with TD_E_TOO_LARGE rather than write more
 * than `max_size`. The caller checks the digest. `cancel` may be NULL; once it is set, the call
 * ends with TD_E_CANCELLED. */
bool td_s3_fetch(const struct td_s3_config *config, const struct td_s3_object *object,
                 uint64_t max_size, const atomic_bool *cancel, int fd, struct td_error *err);

/* Each member may be NULL. */
struct td_s3_watch {
    bool (*report)(void *context, double done); /* from 0 to 1; the result is unused */
    void *context;
    const atomic_bool *cancel;
};

/* Stores the blob, whose digest is `sha256` unless that is NULL, whole or not at all. A big one
 * goes in parts, none of which is held in memory. Each request tries an outage a few times. */
bool td_s3_put(const struct td_s3_config *config, const struct td_s3_object *object,
               struct td_source blob, const struct td_sha256 *sha256, struct td_s3_watch watch,
               struct td_error *err);

/* Whether the service answers, has the object's bucket and knows the keys. The object need not
 * exist. */
bool td_s3_reach(const struct td_s3_config *config, const struct td_s3_object *object,
                 struct td_error *err);

/* Deletes the object, or with `upload_id` that unfinished upload of it. It need not exist. */
bool td_s3_delete(const struct td_s3_config *config, const struct td_s3_object *object,
                  const char *upload_id, struct td_error *err);

#endif
