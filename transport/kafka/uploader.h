/* The sending side: puts traces into Kafka and, if asked, learns what became of them.
 *
 * One thread at a time. */
#ifndef TD_KAFKA_UPLOADER_H
#define TD_KAFKA_UPLOADER_H

#include "transport/kafka/chunks.h"
#include "transport/kafka/events.h"

struct td_uploader;

/* Proof that Kafka has the whole of an upload. */
struct td_receipt {
    struct td_upload_id id;
    struct td_sha256 sha256;
    uint64_t size;
    int64_t chunks;             /* 0 if the message itself or an object holds the blob */
    struct td_s3_object object; /* zeroed unless the blob is in S3 */
    const char *topic;          /* the uploader's memory */
    int32_t partition;
    int64_t offset;
};

/* Creates the topics that it needs. With `will_wait` it starts to follow the completion events
 * now, before any upload can cause one. */
struct td_uploader *td_uploader_open(const struct td_kafka_config *config, bool will_wait,
                                     struct td_error *err);
void td_uploader_close(struct td_uploader *uploader);

/* Returns once Kafka has acknowledged everything. */
bool td_uploader_send(struct td_uploader *uploader, struct td_bytes blob,
                      const struct td_sha256 *sha256, const struct td_labels *labels,
                      struct td_send_progress progress, struct td_receipt *receipt,
                      struct td_error *err);

/* Waits for an upload's outcome, which the caller clears; outcomes of the uploader's other uploads
 * are kept meanwhile. Fails with TD_E_NO_OUTCOME at the deadline, a monotonic time. */
bool td_uploader_wait(struct td_uploader *uploader, const struct td_upload_id *id, int64_t deadline,
                      struct td_outcome *outcome, struct td_error *err);

#endif
