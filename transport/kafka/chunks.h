/* A blob too big for one message, as zstd-compressed pieces in one partition of the chunk topic. */
#ifndef TD_KAFKA_CHUNKS_H
#define TD_KAFKA_CHUNKS_H

#include "base/source.h"
#include "transport/kafka/cursor.h"
#include "transport/kafka/manifest.h"
#include "transport/kafka/producer.h"

struct td_send_progress {
    bool (*report)(void *context, double done); /* or NULL; from 0 to 1; the result is unused */
    void *context;
};

/* Sends the blob under the key and to the partition that `range` names, and fills in the rest of
 * `range` once every chunk is acknowledged. */
bool td_chunks_send(struct td_producer *producer, struct td_source blob,
                    struct td_send_progress progress, struct td_chunk_range *range,
                    struct td_error *err);

/* Fails if the chunk topic no longer has the range's offsets, or never had. */
bool td_chunks_check(struct td_cursor *cursor, const struct td_chunk_range *range,
                     struct td_error *err);

/* Writes the manifest's blob to `fd`, and never more than the size that it states. The cursor is
 * one of the chunk topic. The caller checks the digest. */
bool td_chunks_fetch(struct td_cursor *cursor, const struct td_manifest *manifest, int fd,
                     struct td_error *err);

#endif
