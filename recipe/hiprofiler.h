/* The text that `hiprofiler_cmd -c` takes: a CreateSessionRequest in protobuf's text format, but
 * with `plugin_name` for a plugin's name, and its configuration as a block. */
#ifndef TD_RECIPE_HIPROFILER_H
#define TD_RECIPE_HIPROFILER_H

#include "recipe/session.h"

/* The caller frees the text. */
char *td_hiprofiler_text(const td_recipe_session *session);

#endif
