/* The text that `hiprofiler_cmd -c` takes: a CreateSessionRequest in protobuf's text format, but
 * with `plugin_name` for a plugin's name, and its configuration as a block. */
#ifndef TD_RECIPE_HIPROFILER_H
#define TD_RECIPE_HIPROFILER_H

#include "recipe/check.h"

/* `request` has its own keys spelt as the descriptor does. `hiperf`, which may be NULL, gives
 * hiperf-plugin the record_args that it lacks. The caller frees the text. */
char *td_hiprofiler_text(const cJSON *request, const cJSON *hiperf, enum td_kernel kernel,
                         struct td_error *err);

#endif
