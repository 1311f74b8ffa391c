/* The first pass of a time-ordered plugin (see codec/core/merge.h): cuts a message that holds a
 * long list of events into chunks, and finds each one's earliest time. Safe on any thread. */
#ifndef TD_CHUNKS_H
#define TD_CHUNKS_H

#include "base/wire.h"
#include "codec/core/merge.h"
#include "codec/core/unpack.h"

/* In a scratch arena, in file order. */
struct td_chunk_list {
    struct td_chunk_link {
        struct td_chunk chunk;
        struct td_chunk_link *next;
    } * first, *last;
    bool open; /* the last chunk may still grow */
};

void td_chunk_list_open(struct td_chunk_list *list, struct td_arena *arena, const uint8_t *start);

/* Adds `field`, one event with its tag and length, to the last chunk or to a new one.
 * A chunk may so come to span other fields of the same message, which its decoder must pass over.
 * Clear `open` between messages. */
static inline void td_chunk_list_add(struct td_chunk_list *list, struct td_arena *arena,
                                     struct td_bytes field, int64_t time)
{
    if (!list->open || list->last->chunk.bytes.size >= TD_TASK_BYTES / 4)
        td_chunk_list_open(list, arena, field.data);
    struct td_chunk *chunk = &list->last->chunk;
    chunk->bytes.size = (size_t)(field.data + field.size - chunk->bytes.data);
    if (time < chunk->first_time)
        chunk->first_time = time;
}

void td_chunk_list_append_to(const struct td_chunk_list *list, struct td_heap *heap,
                             td_chunks *chunks);

/* ffrt and nativehook send a message whose field 1 is a list of events. */
enum {
    TD_LISTED_EVENT = TD_TAG(1, BYTES),
};

/* Such an event's time, from its fields 1 and 2: seconds and nanoseconds. */
int64_t td_listed_event_time(struct td_bytes event);

/* `field` is the event with its tag and length. */
typedef bool td_event_scanner(void *context, struct td_bytes field, struct td_bytes event,
                              struct td_scratch *scratch, struct td_error *err);

/* Hands each event of such a message to `scan`, and checks and counts its other fields. */
bool td_scan_listed_events(struct td_scratch *scratch, const ProtobufCMessageDescriptor *type,
                           struct td_bytes message, td_event_scanner *scan, void *context,
                           struct td_error *err);

/* The field that was just read, with its tag and length; `start` is where the reader was. */
static inline struct td_bytes td_field_since(const uint8_t *start, const struct td_reader *in)
{
    return td_bytes(start, (size_t)(in->at - start));
}

#endif
