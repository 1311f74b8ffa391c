/* Reads partitions of one topic from chosen offsets. It joins no group and commits nothing.
 *
 * One thread at a time. */
#ifndef TD_KAFKA_CURSOR_H
#define TD_KAFKA_CURSOR_H

#include "transport/kafka/client.h"

struct td_cursor;

/* The offsets that a partition holds: from `low` up to, but without, `high`. */
struct td_watermarks {
    int64_t low, high;
};

struct td_cursor *td_cursor_open(const struct td_kafka_config *config, enum td_topic topic,
                                 struct td_error *err);
void td_cursor_close(struct td_cursor *cursor);

struct td_client *td_cursor_client(struct td_cursor *cursor);

bool td_cursor_watermarks(struct td_cursor *cursor, int32_t partition, struct td_watermarks *marks,
                          struct td_error *err);

/* Adds a partition to those being read; stop ends the reading of all. */
bool td_cursor_start(struct td_cursor *cursor, int32_t partition, int64_t offset,
                     struct td_error *err);
void td_cursor_stop(struct td_cursor *cursor);

/* The next record, which the caller frees, or NULL after one tick without any. Its `err` may tell
 * of a failed fetch, an offset that is gone, or a partition's end. */
rd_kafka_message_t *td_cursor_next(struct td_cursor *cursor);

/* The chunk topic is read one fetch at a time instead, so that nothing is read ahead in vain. */
enum td_fetch {
    TD_FETCH_WIDE, /* up to TD_WIDE_FETCH_SIZE bytes */
    TD_FETCH_ONE_BATCH,
};

enum {
    TD_WIDE_FETCH_SIZE = 4 << 20,
};

/* Starts a fetch, which td_cursor_collect or td_cursor_stop ends. */
bool td_cursor_request(struct td_cursor *cursor, int32_t partition, int64_t offset,
                       enum td_fetch size, struct td_error *err);

/* Waits for the fetch, and gives its records and the offset that follows it. There are no records
 * if it held only markers of transactions. NULL on failure, and at the partition's end. */
GPtrArray *td_cursor_collect(struct td_cursor *cursor, int64_t *next_offset, struct td_error *err);

#endif
