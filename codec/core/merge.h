/* Decodes chunks of input in parallel and applies their events in time order.
 *
 * Recorders write one CPU's or thread's buffer after another, so files are not in time order.
 * A quick first pass finds each chunk's earliest time. Chunks are then decoded in that order, and
 * an event is applied once no chunk still to come can precede it. The order is exact however far
 * apart the file holds them, ties keep file order, and memory holds only chunks that overlap. */
#ifndef TD_MERGE_H
#define TD_MERGE_H

#include "codec/core/scratch.h"

struct td_chunk {
    struct td_bytes bytes; /* in the file; every event takes at least one */
    int64_t first_time;    /* its earliest event's, on the events' own scale */
    uint32_t cpu;
    uint16_t
        rank; /* below 8,192; at equal times a lower one goes first, whatever the file's order */
    uint16_t flags; /* the source's own */
};

typedef TD_VEC(struct td_chunk) td_chunks;

/* The events of one task. */
struct td_batch;

struct td_merge {
    size_t event_size; /* an event is any struct whose first member is its int64_t time */

    /* On any thread. Events may point into the file and into the batch's scratch arena. */
    bool (*decode)(const void *source, const struct td_chunk *chunk, struct td_batch *batch,
                   struct td_error *err);
    const void *source;

    /* On the caller's thread. Time never runs backwards from one call to the next. */
    void (*apply)(void *target, void *event);
    void *target;

    /* Optional: the offset of an event's first td_bytes. The text there is prefetched. */
    size_t text_offset;

    /* The file packs an event into a few bytes, so a batch takes less of it for as many events. */
    bool is_dense;
};

struct td_scratch *td_batch_scratch(struct td_batch *batch);

/* A zeroed event to fill, in the order of the file. */
void *td_batch_add(struct td_batch *batch);

/* Sorts `chunks`, and releases them at the end. */
bool td_merge_run(struct td_trace *trace, const struct td_merge *merge, td_chunks *chunks,
                  struct td_error *err);

#endif
