/* The fields of a recorder's protobuf configuration as JSON, for config.h. */
#ifndef TD_CORE_SETTINGS_H
#define TD_CORE_SETTINGS_H

#include "codec/core/scratch.h"

#include <cJSON.h>
#include <protobuf-c/protobuf-c.h>

/* cJSON does not draw on the trace's heap, so its needs are estimated ahead. One byte of a packed
 * list becomes an enum's name in two objects and two texts. */
enum {
    TD_BYTES_PER_CONFIG_BYTE = 512,
};

/* The value or list of a field that is not a message. The caller owns it. */
cJSON *td_setting_json(struct td_scratch *scratch, const ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field);

/* Defaults are not compared, so that a release with a new field changes nothing. */
bool td_setting_is_default(const ProtobufCFieldDescriptor *field, const cJSON *value);

#endif
