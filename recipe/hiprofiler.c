#include "recipe/hiprofiler.h"

#include "recipe/message.h"

#include <config.pb-c.h>

char *td_hiprofiler_text(const td_recipe_session *session)
{
    GString *out = g_string_new(NULL);
    td_proto_print(&pb__create_session_request__descriptor, session->request, 0, out);
    for (unsigned i = 0; i < session->plugins->len; i++) {
        const struct td_recipe_plugin *plugin =
            &g_array_index(session->plugins, struct td_recipe_plugin, i);
        g_string_append_printf(out, "plugin_configs {\n  plugin_name: \"%s\"\n",
                               plugin->type->plugin);
        td_proto_print(&pb__profiler_plugin_config__descriptor, plugin->common, 2, out);
        g_string_append(out, "  config_data {\n");
        td_proto_print(plugin->type->message, plugin->config, 4, out);
        g_string_append(out, "  }\n}\n");
    }
    return g_string_free(out, false);
}
