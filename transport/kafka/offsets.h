/* Notices that the upload topic is no longer the one in which the group's offsets were counted.
 *
 * A recreated topic reuses offsets, and librdkafka 2.0 knows no topic ids. So each commit also
 * holds the newest append time that the partition's finished uploads had. If the partition has a
 * newer record before the committed offset, nobody has read that record.
 *
 * One thread at a time. */
#ifndef TD_KAFKA_OFFSETS_H
#define TD_KAFKA_OFFSETS_H

#include "transport/kafka/client.h"

/* One element per partition: its next offset, with that time as metadata. */
typedef rd_kafka_topic_partition_list_t td_offsets;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_offsets, rd_kafka_topic_partition_list_destroy)

/* What the group has committed for this member's partitions. */
td_offsets *td_offsets_load(struct td_client *member, struct td_error *err);

/* Moves past an upload, and returns what to commit when it is done. The caller frees it. */
td_offsets *td_offsets_advance(td_offsets *offsets, const rd_kafka_message_t *upload);

/* Looks for unread records in the partition of `upload`, or in all if that is NULL. Returns the
 * first of each partition that has any, which the caller frees. Fetching delays other requests,
 * so `idle_client` should not be reading. */
td_offsets *td_offsets_find_unread(const td_offsets *offsets, struct td_client *idle_client,
                                   const rd_kafka_message_t *upload, struct td_error *err);

/* Says where to go on if `upload` was handed out long ago, or else gives an empty list. A frozen
 * leader that wakes can answer "offset out of range", which sends a client to the partition's
 * start. The caller frees the result. */
td_offsets *td_offsets_skip_repeats(const td_offsets *offsets, struct td_client *idle_client,
                                    const rd_kafka_message_t *upload, struct td_error *err);

#endif
