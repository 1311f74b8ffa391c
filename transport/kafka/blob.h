/* The blob that a manifest stands for, wherever it is kept. */
#ifndef TD_KAFKA_BLOB_H
#define TD_KAFKA_BLOB_H

#include "transport/kafka/chunks.h"

/* Writes the blob to the empty file `fd`, from chunks or from S3, and never more than the size that
 * the manifest states. The cursor is one of the chunk topic, and its configuration says how to
 * reach S3. The caller checks the digest. */
bool td_blob_fetch(struct td_cursor *chunks, const struct td_manifest *manifest, int fd,
                   struct td_error *err);

#endif
