/* What a worker has seen of the chunk topic, so that uploads whose chunks interleave do not each
 * read the others' again: whose chunk lies at which offset, and the newest chunks themselves.
 *
 * It may be out of date, since a recreated topic reuses offsets. Any thread may use it. */
#ifndef TD_KAFKA_CHUNK_CACHE_H
#define TD_KAFKA_CHUNK_CACHE_H

#include "transport/kafka/cursor.h"
#include "transport/kafka/manifest.h"

struct td_chunk_cache;

/* Offsets that one reader is about to fetch, and that the others therefore wait for. */
struct td_chunk_claim {
    int32_t partition;
    int64_t first, count;
};

struct td_known_record {
    int64_t offset;
    int64_t index; /* -1 unless it is a chunk of the range that was asked about */
    GBytes *value; /* of such a chunk; the caller frees it */
};

/* Without a directory, or without room in it, it keeps only where chunks lie. */
struct td_chunk_cache *td_chunk_cache_new(const char *spool_dir);
void td_chunk_cache_free(struct td_chunk_cache *cache);

/* The record's place among the range's chunks, or -1 if it is none of them. */
int64_t td_chunk_index(const rd_kafka_message_t *record, const struct td_chunk_range *range);

/* The first record from `offset` on, unless the range's reader has to fetch that. A chunk's value
 * is given out once. */
bool td_chunk_cache_take(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                         int64_t offset, struct td_known_record *record);

/* Shortens the claim to end before what is known or claimed, and fails if nothing is left. The
 * claim must stay in place until it is released. */
bool td_chunk_cache_claim(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                          struct td_chunk_claim *claim);

/* Ends a claim, and adds the records that its fetch gave, if any. The range's own values are not
 * kept: its reader has them. */
void td_chunk_cache_release(struct td_chunk_cache *cache, const struct td_chunk_range *range,
                            struct td_chunk_claim *claim, const GPtrArray *records);

/* Waits for at most a tick while another reader has claimed the offset. */
void td_chunk_cache_wait(struct td_chunk_cache *cache, int32_t partition, int64_t offset);

void td_chunk_cache_forget(struct td_chunk_cache *cache, const struct td_chunk_range *range);

/* Gives its room on the disk back. */
void td_chunk_cache_drop_values(struct td_chunk_cache *cache);

#endif
