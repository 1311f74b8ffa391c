#include "codec/core/unpack.h"

#include <glib.h>
#include <inttypes.h>

struct allocator {
    struct td_arena *arena;
    size_t refused; /* the size that was over the budget */
};

static void *allocate(void *context, size_t size)
{
    struct allocator *allocator = context;
    if (size >= allocator->arena->left && td_heap_exceeded(allocator->arena->heap, size)) {
        allocator->refused = MAX(size, 1);
        return NULL;
    }
    return td_arena_alloc(allocator->arena, size);
}

static void leave_to_arena(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

bool td_fail_message(const struct td_trace *trace, const ProtobufCMessageDescriptor *type,
                     struct td_bytes bytes, struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED, "the %s at byte %" PRIu64 " is not valid protobuf",
                   type->short_name, td_trace_offset(trace, bytes.data));
}

void *td_unpack_uncounted(struct td_scratch *scratch, const ProtobufCMessageDescriptor *type,
                          struct td_bytes bytes, struct td_error *err)
{
    struct allocator state = {.arena = &scratch->arena};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &state};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
    if (state.refused)
        td_trace_check_memory(scratch->trace, SIZE_MAX, err);
    else if (!message)
        td_fail_message(scratch->trace, type, bytes, err);
    return state.refused ? NULL : message;
}

void td_count_unknown_field(struct td_tally *tally, const ProtobufCMessageDescriptor *type,
                            uint32_t number)
{
    td_tally_printf(tally, TD_Q_SKIPPED_FIELDS, 1, "%s.%" PRIu32, type->short_name, number);
}

ProtobufCMessage *const *td_message_children(const ProtobufCMessage *message,
                                             const ProtobufCFieldDescriptor *field, size_t *count)
{
    const void *member = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *count = *(const size_t *)quantifier;
        return *(ProtobufCMessage *const *const *)member;
    }
    bool chosen =
        !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || *(const uint32_t *)quantifier == field->id;
    *count = chosen && *(ProtobufCMessage *const *)member;
    return member;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as our own message types, which are not recursive */
void td_count_unknown_fields(struct td_tally *tally, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        td_count_unknown_field(tally, type, message->unknown_fields[i].tag);

    for (unsigned i = 0; i < type->n_fields; i++) {
        if (type->fields[i].type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        size_t count = 0;
        ProtobufCMessage *const *inner = td_message_children(message, &type->fields[i], &count);
        for (size_t j = 0; j < count; j++)
            td_count_unknown_fields(tally, inner[j]);
    }
}

void *td_unpack(struct td_scratch *scratch, const ProtobufCMessageDescriptor *type,
                struct td_bytes bytes, struct td_error *err)
{
    ProtobufCMessage *message = td_unpack_uncounted(scratch, type, bytes, err);
    if (message)
        td_count_unknown_fields(&scratch->tally, message);
    return message;
}
