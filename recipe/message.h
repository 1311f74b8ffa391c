/* JSON as the messages of proto/config.proto, by their descriptors. */
#ifndef TD_RECIPE_MESSAGE_H
#define TD_RECIPE_MESSAGE_H

#include "recipe/check.h"

#include <protobuf-c/protobuf-c.h>

/* A copy in the normal form: fields in the descriptor's order and spelling, enums by name, and a
 * list for every repeated field. It is held to the types and to the device's limits. */
cJSON *td_proto_read(const ProtobufCMessageDescriptor *type, const cJSON *object,
                     struct td_error *err);

/* Appends the fields of a normal form, in protobuf's text format. */
void td_proto_print(const ProtobufCMessageDescriptor *type, const cJSON *message, int indent,
                    GString *out);

/* Appends a string of that format. */
void td_proto_quote(const char *text, GString *out);

#endif
