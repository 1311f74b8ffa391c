#include "recipe/session.h"

#include "recipe/hiperf.h"
#include "recipe/message.h"
#include "recipe/plugins.h"

#include <config.pb-c.h>

enum {
    DEFAULT_INTERVAL_MS = 1000, /* the device starts few plugins without one */
};

struct session {
    const cJSON *config, *hiperf; /* either may be NULL */
    cJSON *plugins;               /* the names so far, as keys */
    td_recipe_session *out;
    enum td_kernel kernel;
};

static const struct td_config_type *find_type(const cJSON *name, struct td_error *err)
{
    if (!cJSON_IsString(name)) {
        TD_BAD_RECIPE(err, "each needs a plugin_name");
        return NULL;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < td_config_type_count; i++)
        g_string_append_printf(names, "%s ", td_config_types[i].plugin);
    g_autofree char *found = td_recipe_name(name->valuestring, names->str, "plugin", err);
    for (size_t i = 0; i < td_config_type_count; i++)
        if (g_strcmp0(found, td_config_types[i].plugin) == 0)
            return &td_config_types[i];
    return NULL;
}

static void set(cJSON *object, const char *key, cJSON *value)
{
    cJSON_DeleteItemFromObject(object, key);
    cJSON_AddItemToObject(object, key, value);
}

static bool complete_hiperf(const struct session *session, cJSON *config, struct td_error *err)
{
    if (!td_any_is_set(config, "outfile_name"))
        set(config, "outfile_name", cJSON_CreateString(TD_HIPERF_PLUGIN_OUTPUT));
    if (!td_any_is_set(config, "record_args")) {
        if (!session->hiperf)
            return TD_BAD_RECIPE(err, "it needs record_args, or the recipe's key \"hiperf\"");
        g_autofree char *arguments = td_hiperf_record_args(session->hiperf, session->kernel, err);
        if (!arguments)
            return false;
        set(config, "record_args", cJSON_CreateString(arguments));
        session->out->uses_hiperf = true;
    }
    const char *arguments = td_json_text(config, "record_args");
    if (!td_hiperf_check_args(arguments, session->kernel, err))
        return td_fail_within(err, "record_args");
    if (td_any_is_set(config, "duration") && g_regex_match_simple("(^| )-d ", arguments, 0, 0))
        return TD_BAD_RECIPE(err, "duration conflicts with -d in record_args");
    double seconds = cJSON_GetNumberValue(cJSON_GetObjectItem(config, "duration"));
    double limit_ms = cJSON_GetNumberValue(cJSON_GetObjectItem(session->config, "sample_duration"));
    if (limit_ms > 0 && seconds * 1000 > limit_ms)
        return TD_BAD_RECIPE(err, "duration is longer than the session's sample_duration");
    return true;
}

static bool add_plugin(struct session *session, const struct td_config_type *type, cJSON *given,
                       struct td_error *err)
{
    /* hiprofiler_cmd keeps the blocks by name, so a second would get the first one's. */
    if (cJSON_HasObjectItem(session->plugins, type->plugin))
        return TD_BAD_RECIPE(err, "it is given twice");
    cJSON_AddTrueToObject(session->plugins, type->plugin);

    g_autoptr(cJSON) block = cJSON_DetachItemFromObject(given, "config_data");
    if (!block)
        block = cJSON_CreateObject();
    g_autoptr(cJSON) config = td_proto_read(type->message, block, err);
    g_autoptr(cJSON) common =
        config ? td_proto_read(&pb__profiler_plugin_config__descriptor, given, err) : NULL;
    if (!common || (type->message == &pb__hiperf_plugin_config__descriptor &&
                    !complete_hiperf(session, config, err)))
        return false;
    if (!td_plugin_check(type->plugin, config, session->kernel, err))
        return false;
    if (!td_any_is_set(common, "sample_interval"))
        set(common, "sample_interval", cJSON_CreateNumber(DEFAULT_INTERVAL_MS));

    struct td_recipe_plugin plugin = {type, g_steal_pointer(&common), g_steal_pointer(&config)};
    g_array_append_val(session->out->plugins, plugin);
    return true;
}

static bool add_plugins(struct session *session, const cJSON *plugins, struct td_error *err)
{
    for (const cJSON *plugin = plugins->child; plugin; plugin = plugin->next) {
        g_autoptr(cJSON) given =
            td_recipe_members(plugin,
                              "plugin_name=name config_data sample_interval clock "
                              "is_protobuf_serialize plugin_sha256",
                              err);
        g_autoptr(cJSON) name = cJSON_DetachItemFromObject(given, "plugin_name");
        const struct td_config_type *type = given ? find_type(name, err) : NULL;
        if (!type)
            return td_fail_within(err, "plugin_configs");
        if (!add_plugin(session, type, given, err))
            return td_fail_within(err, "%s", type->plugin);
    }
    int buffers = cJSON_GetArraySize(cJSON_GetObjectItem(session->config, "buffers"));
    if (buffers > 1 && buffers != cJSON_GetArraySize(plugins))
        return TD_BAD_RECIPE(err, "session_config: buffers: give one, or one for each plugin");
    return plugins->child || TD_BAD_RECIPE(err, "hiprofiler needs a plugin in plugin_configs");
}

td_recipe_session *td_recipe_session_read(const cJSON *request, const cJSON *hiperf,
                                          enum td_kernel kernel, struct td_error *err)
{
    g_autoptr(cJSON) rest = cJSON_Duplicate(request, true);
    g_autoptr(cJSON) given = cJSON_DetachItemFromObject(rest, "plugin_configs");
    g_autoptr(td_recipe_session) out = g_new0(td_recipe_session, 1);
    out->plugins = g_array_new(false, false, sizeof(struct td_recipe_plugin));
    out->request = td_proto_read(&pb__create_session_request__descriptor, rest, err);
    if (!out->request)
        return NULL;

    g_autoptr(cJSON) plugins = td_recipe_list(given);
    g_autoptr(cJSON) names = cJSON_CreateObject();
    struct session session = {cJSON_GetObjectItem(out->request, "session_config"), hiperf, names,
                              out, kernel};
    return add_plugins(&session, plugins, err) ? g_steal_pointer(&out) : NULL;
}

void td_recipe_session_free(td_recipe_session *session)
{
    for (unsigned i = 0; i < session->plugins->len; i++) {
        cJSON_Delete(g_array_index(session->plugins, struct td_recipe_plugin, i).common);
        cJSON_Delete(g_array_index(session->plugins, struct td_recipe_plugin, i).config);
    }
    g_array_unref(session->plugins);
    cJSON_Delete(session->request);
    g_free(session);
}
