/* Reads what is left of earlier uploads in Kafka and S3.
 *
 * Connections are made when first needed. One thread at a time. */
#ifndef TD_WORKER_REPAIR_ORIGIN_H
#define TD_WORKER_REPAIR_ORIGIN_H

#include "codec/decode.h"
#include "store/repair.h"
#include "transport/kafka/cursor.h"
#include "transport/kafka/message.h"

/* Set `kafka`, and zero the rest. */
struct td_origin_reader {
    const struct td_kafka_config *kafka;
    struct td_cursor *cursors[TD_TOPIC_COUNT];
};

void td_origin_reader_close(struct td_origin_reader *reader);

/* The blob, in a spool file, which the caller unrefs. The caller checks the digest. */
GMappedFile *td_origin_fetch(struct td_origin_reader *reader, const struct td_origin *origin,
                             const char *spool_dir, const struct td_limits *limits,
                             struct td_error *err);

/* The upload's own record, which the caller frees. */
rd_kafka_message_t *td_origin_message(struct td_origin_reader *reader,
                                      const struct td_origin *origin, struct td_error *err);

/* Fails if the manifest's chunks are gone. */
bool td_origin_check_chunks(struct td_origin_reader *reader, const struct td_manifest *manifest,
                            struct td_error *err);

#endif
