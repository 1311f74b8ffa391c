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

void td_json_add_texts(cJSON *json, const char *name, const GPtrArray *texts)
{
    cJSON *array = cJSON_AddArrayToObject(json, name);
    for (guint i = 0; i < texts->len; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(texts->pdata[i]));
}

void td_json_add_ids(cJSON *json, const char *name, const int64_t *ids, size_t count)
{
    cJSON *array = cJSON_AddArrayToObject(json, name);
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateNumber((double)ids[i]));
}
