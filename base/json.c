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
