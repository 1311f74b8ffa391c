/* From one of Perfetto's FtraceEvent messages to a td_event. What takes a const pointer is safe on
 * any thread. */
#ifndef TD_PERFETTO_EVENT_H
#define TD_PERFETTO_EVENT_H

#include "codec/core/trace.h"
#include "codec/model/kernel/event.h"

/* An event, not yet read beyond what all have in common. */
struct td_wrapped_event {
    int64_t ts;
    int32_t tid;
    uint32_t flags;
    uint32_t number; /* of its kind; 0 if it has none */
    struct td_bytes body;
};

/* False if it is not valid protobuf, here and below. */
bool td_wrapped_event_open(struct td_bytes message, struct td_wrapped_event *wrapped);

/* Joins td_event_types to our message descriptors, by name. */
struct td_event_kinds *td_event_kinds_new(struct td_trace *trace);

/* Learns a kind's name from a bundle's GenericEventDescriptor. */
void td_event_kinds_describe(struct td_event_kinds *kinds, struct td_bytes descriptor);

enum td_event_kind td_event_kinds_find(const struct td_event_kinds *kinds, uint32_t number);

/* Fills all of a zeroed event but its CPU, with borrowed text. */
bool td_wrapped_event_read(const struct td_event_kinds *kinds,
                           const struct td_wrapped_event *wrapped, struct td_event *event);

/* Counts one of a kind that we don't read, by its name. */
void td_wrapped_event_count(const struct td_event_kinds *kinds,
                            const struct td_wrapped_event *wrapped, struct td_tally *tally);

#endif
