#include "codec/formats/ftrace/layout.h"

enum {
    SHORT_TAGS = 128, /* of one byte */
};

/* NULL if a table cannot read the field. */
static struct td_layout_step *add_step(struct td_event_layout *layout,
                                       const ProtobufCFieldDescriptor *field)
{
    bool is_number = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    uint32_t tag = is_number ? TD_TAG(field->id, VARINT) : TD_TAG(field->id, BYTES);
    if (tag >= SHORT_TAGS || field->label != PROTOBUF_C_LABEL_OPTIONAL ||
        (!is_number && field->type != PROTOBUF_C_TYPE_BYTES))
        return NULL;
    layout->steps[tag].action = is_number ? TD_STEP_NUMBER : TD_STEP_TEXT;
    return &layout->steps[tag];
}

struct td_event_layout *td_event_layout_new(struct td_arena *arena,
                                            const struct td_event_type *type,
                                            const ProtobufCMessageDescriptor *message)
{
    struct td_event_layout *layout = TD_ARENA_NEW(arena, struct td_event_layout);
    layout->type = type;
    layout->message = message;
    for (unsigned i = 0; i < message->n_fields; i++)
        add_step(layout, &message->fields[i]);
    return layout;
}

bool td_event_layout_map(struct td_event_layout *layout, const char *name,
                         const struct td_event_field *field)
{
    _Static_assert(sizeof(struct td_event) <= UINT8_MAX, "an offset has one byte");
    const ProtobufCFieldDescriptor *source =
        protobuf_c_message_descriptor_get_field_by_name(layout->message, name);
    struct td_layout_step *step = source ? add_step(layout, source) : NULL;
    if (step)
        step->offset = (uint8_t)field->offset;
    return step;
}
