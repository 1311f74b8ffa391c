#include "codec/formats/htrace/plugins/chunks.h"

enum {
    EVENT_SECONDS = TD_TAG(1, VARINT),
    EVENT_NANOSECONDS = TD_TAG(2, VARINT),
};

void td_chunk_list_open(struct td_chunk_list *list, struct td_arena *arena, const uint8_t *start)
{
    struct td_chunk_link *link = TD_ARENA_NEW(arena, struct td_chunk_link);
    link->chunk = (struct td_chunk){.bytes = td_bytes(start, 0), .first_time = INT64_MAX};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->open = true;
}

void td_chunk_list_append_to(const struct td_chunk_list *list, struct td_heap *heap,
                             td_chunks *chunks)
{
    for (const struct td_chunk_link *link = list->first; link; link = link->next)
        TD_VEC_PUSH(heap, chunks) = link->chunk;
}

int64_t td_listed_event_time(struct td_bytes event)
{
    uint64_t seconds = 0, nanoseconds = 0;
    struct td_reader in = td_reader(event);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == EVENT_SECONDS)
            seconds = field.value;
        else if (field.tag == EVENT_NANOSECONDS)
            nanoseconds = field.value;
    }
    return td_time_clamp(td_nanoseconds(seconds, nanoseconds));
}

bool td_scan_listed_events(struct td_scratch *scratch, const ProtobufCMessageDescriptor *type,
                           struct td_bytes message, td_event_scanner *scan, void *context,
                           struct td_error *err)
{
    struct td_reader in = td_reader(message);
    struct td_field field;
    for (const uint8_t *start = in.at; td_next_field(&in, &field); start = in.at) {
        struct td_bytes whole = td_field_since(start, &in);
        if (field.tag == TD_LISTED_EVENT ? !scan(context, whole, field.bytes, scratch, err)
                                         : !td_unpack(scratch, type, whole, err))
            return false;
    }
    return !in.failed || td_fail_message(scratch->trace, type, message, err);
}
