/* Reads a kernel event's protobuf message in place, by a table that is made from the message's
 * descriptor. Safe on any thread once made. */
#ifndef TD_EVENT_LAYOUT_H
#define TD_EVENT_LAYOUT_H

#include "base/arena.h"
#include "base/wire.h"
#include "codec/model/kernel/event.h"

#include <protobuf-c/protobuf-c.h>

/* What to do with a field, by the first byte of its tag. */
struct td_layout_step {
    enum {
        TD_STEP_STOP,
        TD_STEP_NUMBER,
        TD_STEP_TEXT
    } action : 8;
    uint8_t offset; /* in td_event; 0 if we don't use the field */
};

struct td_event_layout {
    const struct td_event_type *type;
    const ProtobufCMessageDescriptor *message;
    struct td_layout_step steps[UINT8_MAX + 1];
};

/* It passes over the message's 64-bit numbers and bytes, until they are mapped. */
struct td_event_layout *td_event_layout_new(struct td_arena *arena,
                                            const struct td_event_type *type,
                                            const ProtobufCMessageDescriptor *message);

/* Sends the message's field of this name to `field`. False if it has none that a table can read. */
bool td_event_layout_map(struct td_event_layout *layout, const char *name,
                         const struct td_event_field *field);

/* An empty text has no value, as in td_pb. */
static inline struct td_bytes td_read_text(struct td_reader *in)
{
    struct td_bytes text = td_read_delimited(in);
    return text.size ? text : TD_NO_BYTES;
}

/* Sets the event's kind, and reads up to the end or to a field that the table lacks.
 * Text is borrowed. Always inlined, so that the caller's reader stays in registers. */
__attribute__((always_inline)) static inline void
td_event_layout_read(const struct td_event_layout *layout, struct td_reader *in,
                     struct td_event *event)
{
    event->kind = layout->type->kind;
    while (in->left && layout->steps[in->at[0]].action != TD_STEP_STOP) {
        struct td_layout_step step = layout->steps[td_read_u8(in)];
        struct td_event_field field = {.offset = step.offset};
        if (step.action == TD_STEP_NUMBER) {
            int64_t number = (int64_t)td_read_varint(in);
            if (field.offset)
                td_event_set_number(event, &field, number);
        } else {
            struct td_bytes text = td_read_text(in);
            if (field.offset)
                td_event_set_text(event, &field, text);
        }
    }
}

#endif
