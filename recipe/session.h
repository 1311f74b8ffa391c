/* A recipe's request_id, session_config and plugin_configs, checked and in the normal form of
 * message.h. */
#ifndef TD_RECIPE_SESSION_H
#define TD_RECIPE_SESSION_H

#include "codec/formats/htrace/plugins/config.h"
#include "recipe/check.h"

/* Where hiperf-plugin writes, unless the recipe says otherwise. */
#define TD_HIPERF_PLUGIN_OUTPUT "/data/local/tmp/perf.data"

struct td_recipe_plugin {
    const struct td_config_type *type;
    cJSON *common; /* its ProfilerPluginConfig, which always has a sample_interval */
    cJSON *config; /* its own message */
};

typedef struct td_recipe_session {
    cJSON *request;   /* the CreateSessionRequest, without its plugins */
    GArray *plugins;  /* of struct td_recipe_plugin */
    bool uses_hiperf; /* hiperf-plugin got its record_args from the recipe's key "hiperf" */
} td_recipe_session;

/* `request` has its own keys spelt as the descriptor does. `hiperf`, which may be NULL, gives
 * hiperf-plugin the record_args that it lacks. */
td_recipe_session *td_recipe_session_read(const cJSON *request, const cJSON *hiperf,
                                          enum td_kernel kernel, struct td_error *err);
void td_recipe_session_free(td_recipe_session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_recipe_session, td_recipe_session_free)

#endif
