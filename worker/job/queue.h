/* The uploads that a worker has read and not finished: which may start, and what to commit.
 *
 * The oldest that may start goes first. A partition's uploads go one by one, except that a big, a
 * slow or a failing one is overtaken. Big ones leave one slot to the others. An offset is committed
 * once all before it in its partition are finished.
 *
 * Safe on any thread. */
#ifndef TD_JOB_QUEUE_H
#define TD_JOB_QUEUE_H

#include "transport/kafka/consumer.h"

struct td_queue;

/* For `slots` jobs at a time, numbered from 0. With one, no upload overtakes another. */
struct td_queue *td_queue_new(struct td_consumer *consumer, unsigned slots);
void td_queue_free(struct td_queue *queue);

/* False if, after one tick, the worker is still as far ahead of its commits as it may be. */
bool td_queue_await_room(struct td_queue *queue);

/* Takes the upload over. */
void td_queue_add(struct td_queue *queue, struct td_consumed upload);

/* The slot's next upload, or NULL after one tick without any. The lowest idle slot gets it, so the
 * others cost nothing until they are needed. It stays the queue's. */
const rd_kafka_message_t *td_queue_start(struct td_queue *queue, unsigned slot);

/* The slot's upload has its outcome published; or it has not, and starts again after a while. */
void td_queue_finish(struct td_queue *queue, unsigned slot);
void td_queue_set_aside(struct td_queue *queue, unsigned slot);

bool td_queue_is_empty(struct td_queue *queue);

/* Whether any upload would gain from a failing one being set aside. */
bool td_queue_is_contended(struct td_queue *queue);

#endif
