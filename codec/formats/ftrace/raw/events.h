/* Reads binary kernel events by the formats that their file carries. Once those are added, safe on
 * any thread. */
#ifndef TD_RAW_EVENTS_H
#define TD_RAW_EVENTS_H

#include "base/map.h"
#include "codec/core/trace.h"
#include "codec/formats/ftrace/format.h"
#include "codec/model/kernel/event.h"

struct td_raw_events {
    TD_VEC(const struct td_raw_layout *) by_id;
    struct td_map strings; /* the kernel's constants: address to td_bytes */
};

struct td_raw_events td_raw_events_make(struct td_heap *heap);

/* `text` holds tracefs `format` files, and is borrowed. */
bool td_raw_events_add_formats(struct td_raw_events *events, struct td_trace *trace,
                               struct td_bytes text, struct td_error *err);

/* A line of tracefs's `printk_formats`, which is borrowed. */
void td_raw_events_add_string(struct td_raw_events *events, struct td_bytes line);

/* "event" if the id has no format. */
struct td_bytes td_raw_events_name(const struct td_raw_events *events, uint16_t id);

/* Sets the tid, the kind and the fields. What it cannot read is counted. */
void td_raw_event_read(const struct td_raw_events *events, struct td_reader in,
                       struct td_event *event, struct td_tally *tally);

#endif
