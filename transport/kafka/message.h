/* A record of the upload topic: a blob or a manifest, with labels in its headers.
 * docs/messages.md gives its form. */
#ifndef TD_KAFKA_MESSAGE_H
#define TD_KAFKA_MESSAGE_H

#include "codec/formats/results/results.h"
#include "store/labels.h"
#include "transport/kafka/client.h"
#include "transport/kafka/manifest.h"

struct td_upload_id {
    char text[37]; /* a UUID */
};

/* Borrows from the record, and owns its labels and values. */
struct td_message {
    const rd_kafka_message_t *record;
    struct td_upload_id id;
    struct td_labels labels;
    struct td_results *values;
    struct td_sha256 sha256; /* as the uploader states it; empty if not */
    struct td_bytes value;
    bool is_manifest;
    struct td_manifest manifest;
};

/* `submission` is text that its sender uses for no other upload of this value. The value counts
 * too, so that a client that sends several files under the same headers loses none. */
struct td_upload_id td_upload_id_of(struct td_bytes submission, struct td_bytes value);

/* The same from the value's digest; or from the file's, for a manifest that is marked so. */
struct td_upload_id td_upload_id_by_digest(struct td_bytes submission,
                                           const struct td_sha256 *sha256);

/* Marks a manifest's upload as known by its file, wherever that lies: a retry has other chunks. */
void td_message_identify_by_file(rd_kafka_headers_t *headers);

/* The submission of the upload that takes this one's place. The caller frees it. */
char *td_submission_after(const char *upload_id);

/* The headers of a message to be sent, which the caller destroys. */
rd_kafka_headers_t *td_message_headers(const char *submission, const struct td_sha256 *sha256,
                                       const struct td_labels *labels, bool is_manifest);

/* Adds a header for each value. `values` may be NULL. */
void td_message_add_values(rd_kafka_headers_t *headers, const struct td_results *values);

/* A record's own headers under another submission, likewise. NULL if they cannot be read. */
rd_kafka_headers_t *td_message_headers_again(const rd_kafka_message_t *record,
                                             const char *submission);

/* A failure rejects the upload. The message still has its id and each label that could be read,
 * and has to be cleared. */
bool td_message_read(struct td_message *message, const rd_kafka_message_t *record,
                     struct td_error *err);
/* The same without the id, for which the whole value is hashed. */
bool td_message_peek(struct td_message *message, const rd_kafka_message_t *record,
                     struct td_error *err);
void td_message_clear(struct td_message *message);

/* In µs since 1970, or 0 if it cannot be true. Unless the topic stamps them, records carry their
 * sender's time, which may be anything. */
int64_t td_upload_time_us(const rd_kafka_message_t *record);

#endif
