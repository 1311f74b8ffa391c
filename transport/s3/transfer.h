/* Gets and puts objects in S3, with libcurl.
 *
 * Requests go to the configured endpoint alone: through no proxy, after no redirect, and with no
 * credentials but the configured ones. Each call makes its own connection, on any thread. */
#ifndef TD_S3_TRANSFER_H
#define TD_S3_TRANSFER_H

#include "base/sha256.h"
#include "transport/s3/config.h"

#include <stdatomic.h>

/* Call it once, before any other thread exists. It checks the configuration. */
bool td_s3_start(const struct td_s3_config *config, struct td_error *err);

/* Writes the object to the empty file `fd`, and fails with TD_E_TOO_LARGE rather than write more
 * than `max_size`. The caller checks the digest. `cancel` may be NULL; once it is set, the call
 * ends with TD_E_CANCELLED. */
bool td_s3_fetch(const struct td_s3_config *config, const struct td_s3_object *object,
                 uint64_t max_size, const atomic_bool *cancel, int fd, struct td_error *err);

/* Whether td_s3_put can store that much. Ask before spending time on the digest. */
bool td_s3_check_put_size(size_t size, struct td_error *err);

/* Stores the blob, which the server checks against `sha256`. An outage is tried a few times.
 * `report` gets the progress, from 0 to 1. */
bool td_s3_put(const struct td_s3_config *config, const struct td_s3_object *object,
               struct td_bytes blob, const struct td_sha256 *sha256,
               bool (*report)(void *context, double done), void *context, struct td_error *err);

#endif
