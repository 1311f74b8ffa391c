#include "base/json.h"

const char *td_json_text(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

cJSON *td_error_json(const struct td_error *error)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "code", td_error_name(error->code));
    cJSON_AddStringToObject(json, "message", error->message);
    return json;
}

cJSON *td_json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

void td_json_add_text_if_any(cJSON *json, const char *name, const char *text)
{
    if (text)
        cJSON_AddStringToObject(json, name, text);
}

void td_json_add_text_or_null(cJSON *json, const char *name, const char *text)
{
    cJSON_AddItemToObject(json, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}
