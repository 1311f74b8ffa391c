#include "codec/core/settings.h"

#include "codec/core/unpack.h"

#include <glib.h>

static cJSON *text_json(struct td_scratch *scratch, const ProtobufCBinaryData *text)
{
    struct td_bytes clean =
        td_clean_text(&scratch->arena, &scratch->tally, "recording_config.config", td_pb(*text));
    g_autofree char *ended = g_strdup_printf("%.*s", TD_BYTES_ARG(clean));
    return cJSON_CreateString(ended);
}

/* A value from a newer release has no name here, and stays a number. */
static cJSON *enum_json(const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    return value ? cJSON_CreateString(value->name) : cJSON_CreateNumber(number);
}

static cJSON *value_json(struct td_scratch *scratch, const ProtobufCFieldDescriptor *field,
                         const void *values, size_t index)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return cJSON_CreateBool(((const protobuf_c_boolean *)values)[index]);
    case PROTOBUF_C_TYPE_INT32:
        return cJSON_CreateNumber(((const int32_t *)values)[index]);
    case PROTOBUF_C_TYPE_UINT32:
        return cJSON_CreateNumber(((const uint32_t *)values)[index]);
    case PROTOBUF_C_TYPE_INT64:
        return cJSON_CreateNumber((double)((const int64_t *)values)[index]);
    case PROTOBUF_C_TYPE_UINT64:
        return cJSON_CreateNumber((double)((const uint64_t *)values)[index]);
    case PROTOBUF_C_TYPE_ENUM:
        return enum_json(field->descriptor, ((const int *)values)[index]);
    case PROTOBUF_C_TYPE_BYTES:
        return text_json(scratch, (const ProtobufCBinaryData *)values + index);
    default:
        return cJSON_CreateNull();
    }
}

cJSON *td_setting_json(struct td_scratch *scratch, const ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field)
{
    const void *member = (const char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        /* Devices leave out a zero, whereas proto2's default is an enum's first value. */
        const protobuf_c_boolean *present =
            (const void *)((const char *)message + field->quantifier_offset);
        bool is_zero = field->type == PROTOBUF_C_TYPE_ENUM && !*present;
        return is_zero ? enum_json(field->descriptor, 0) : value_json(scratch, field, member, 0);
    }
    const size_t *count = (const void *)((const char *)message + field->quantifier_offset);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < *count; i++)
        cJSON_AddItemToArray(list, value_json(scratch, field, *(const void *const *)member, i));
    return list;
}

bool td_setting_is_default(const ProtobufCFieldDescriptor *field, const cJSON *value)
{
    if (!cJSON_IsString(value))
        return cJSON_IsNumber(value) && value->valuedouble == 0;
    if (field->type != PROTOBUF_C_TYPE_ENUM)
        return !*value->valuestring;
    return !protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, value->valuestring)
                ->value;
}
