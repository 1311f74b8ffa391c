/* protobuf-c, made safe for untrusted input: it allocates from a budgeted arena, fields that we
 * don't know are counted, and errors say where. No message of ours is recursive, since protobuf-c
 * has no depth limit. Safe on any thread. */
#ifndef TD_UNPACK_H
#define TD_UNPACK_H

#include "codec/core/scratch.h"

#include <protobuf-c/protobuf-c.h>

/* The message, in the scratch arena, or NULL. `bytes` must be in the file. */
void *td_unpack(struct td_scratch *scratch, const ProtobufCMessageDescriptor *type,
                struct td_bytes bytes, struct td_error *err);

/* The same, but leaves counting unknown fields to the caller. */
void *td_unpack_uncounted(struct td_scratch *scratch, const ProtobufCMessageDescriptor *type,
                          struct td_bytes bytes, struct td_error *err);

/* Counts those of `message` and of all messages inside it. */
void td_count_unknown_fields(struct td_tally *tally, const ProtobufCMessage *message);
void td_count_unknown_field(struct td_tally *tally, const ProtobufCMessageDescriptor *type,
                            uint32_t number);

/* The messages that a field holds: none, one or many. */
ProtobufCMessage *const *td_message_children(const ProtobufCMessage *message,
                                             const ProtobufCFieldDescriptor *field, size_t *count);

/* Reports `bytes` as a broken message of that type, and returns false. */
bool td_fail_message(const struct td_trace *trace, const ProtobufCMessageDescriptor *type,
                     struct td_bytes bytes, struct td_error *err);

/* An empty field has no value, since proto3 writers leave it out. */
static inline struct td_bytes td_pb(ProtobufCBinaryData field)
{
    return field.len ? td_bytes(field.data, field.len) : TD_NO_BYTES;
}

#endif
