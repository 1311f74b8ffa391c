/* What a plugin refuses or silently changes, beyond the ranges and relations in message.c. */
#ifndef TD_RECIPE_PLUGINS_H
#define TD_RECIPE_PLUGINS_H

#include "recipe/check.h"

/* `config` is the plugin's message, as td_proto_read gives it. */
bool td_plugin_check(const char *plugin, const cJSON *config, enum td_kernel kernel,
                     struct td_error *err);

#endif
