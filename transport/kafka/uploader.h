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

/* As `upload --json` prints it. The caller deletes it. */
cJSON *td_receipt_json(const struct td_receipt *receipt);

/* It connects for the first file, and creates the topics that it needs. With `will_wait` it
 * then starts to follow the completion events, before any upload can cause one. */
struct td_uploader *td_uploader_new(const struct td_kafka_config *config, bool will_wait);
void td_uploader_close(struct td_uploader *uploader);

/* Everything is borrowed. */
struct td_upload_request {
    struct td_source blob;
    struct td_sha256 sha256; /* of the blob */
    /* Sending the blob again with this text gives the same upload. NULL makes a new one. */
    const char *submission;
    const struct td_labels *labels;
    const struct td_results *values; /* or NULL */
    struct td_send_progress progress;
};

/* Returns once Kafka has acknowledged everything. */
bool td_uploader_send(struct td_uploader *uploader, const struct td_upload_request *request,
                      struct td_receipt *receipt, struct td_error *err);

/* Waits for an upload's outcome, which the caller clears; outcomes of the uploader's other uploads
 * are kept meanwhile. Fails with TD_E_NO_OUTCOME at the deadline, a monotonic time. */
bool td_uploader_wait(struct td_uploader *uploader, const struct td_upload_id *id, int64_t deadline,
                      struct td_outcome *outcome, struct td_error *err);

#endif
