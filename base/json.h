/* What every user of cJSON needs. JSON is for the program's edges: inside, data travels as structs.
 * No state. */
#ifndef TD_JSON_H
#define TD_JSON_H

#include "base/error.h"

#include <cJSON.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* A member's text, or NULL if it is absent or no string. */
const char *td_json_text(const cJSON *object, const char *name);

/* Appends an empty object, and returns it. */
cJSON *td_json_append_object(cJSON *array);

/* Where `text` is NULL, the first adds no member and the second a null. */
void td_json_add_text_if_any(cJSON *json, const char *name, const char *text);
void td_json_add_text_or_null(cJSON *json, const char *name, const char *text);

/* These add an array. */
void td_json_add_texts(cJSON *json, const char *name, const GPtrArray *texts);
void td_json_add_ids(cJSON *json, const char *name, const int64_t *ids, size_t count);

/* {code, message} */
cJSON *td_error_json(const struct td_error *error);

#endif
