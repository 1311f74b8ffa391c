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

/* {code, message} */
cJSON *td_error_json(const struct td_error *error);

#endif
