/* What is left of earlier uploads, in Kafka and S3: fetches their blobs, and sends them again.
 *
 * An origin is the JSON of store.origin: upload_id, source, and manifest if it had one.
 * Connections are made when first needed. One thread at a time. */
#ifndef TD_JOB_ARCHIVE_H
#define TD_JOB_ARCHIVE_H

#include "store/outcome.h"
#include "transport/kafka/cursor.h"
#include "transport/kafka/message.h"
#include "transport/kafka/producer.h"

struct td_archive {
    const struct td_kafka_config *kafka;
    struct td_cursor *cursors[TD_TOPIC_COUNT];
    struct td_producer *producer;
};

void td_archive_close(struct td_archive *archive);

/* The blob, in a spool file, which the caller unrefs. The caller checks the digest. */
GMappedFile *td_archive_fetch(struct td_archive *archive, const cJSON *origin,
                              const char *spool_dir, const struct td_limits *limits,
                              struct td_error *err);

/* A dead letter as a new upload. Its id follows from the old one's, so however often a replay is
 * sent, it is one upload. */
struct td_replay {
    struct td_upload_id id;
    GBytes *value;
    rd_kafka_headers_t *headers;
};

/* `letter` is from td_store_dead_letters. Fails if the message or its chunks are gone. Whatever
 * the result, the caller clears the replay. */
bool td_replay_prepare(struct td_replay *replay, struct td_archive *archive, const cJSON *letter,
                       struct td_error *err);
bool td_replay_send(const struct td_replay *replay, struct td_archive *archive,
                    struct td_error *err);
void td_replay_clear(struct td_replay *replay);

#endif
