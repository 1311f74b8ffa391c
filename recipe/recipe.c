#include "recipe/recipe.h"

#include "base/files/user_file.h"
#include "recipe/hiperf.h"
#include "recipe/hiprofiler.h"

static char *convert(const cJSON *recipe, const char *recorder, struct td_error *err)
{
    td_json members = td_recipe_members(
        recipe, "description hiperf request_id session_config plugin_configs", err);
    if (!members)
        return NULL;
    cJSON_DeleteItemFromObject(members, "description");
    td_json hiperf = cJSON_DetachItemFromObject(members, "hiperf");
    g_autofree char *command = hiperf ? td_hiperf_command(hiperf, err) : NULL;
    if (hiperf && !command) {
        td_fail_within(err, "hiperf");
        return NULL;
    }
    bool for_hiperf = strcmp(recorder, "hiperf") == 0;
    if (for_hiperf && !hiperf) {
        TD_BAD_RECIPE(err, "--for hiperf needs the key \"hiperf\"");
        return NULL;
    }
    if (for_hiperf && !members->child)
        return g_steal_pointer(&command);
    g_autofree char *text = td_hiprofiler_text(members, hiperf, err);
    return text && for_hiperf ? g_steal_pointer(&command) : g_steal_pointer(&text);
}

char *td_recipe_convert(struct td_bytes file, const char *recorder, struct td_error *err)
{
    td_json recipe = td_user_file_json(file, err);
    if (!recipe)
        err->code = TD_E_BAD_RECIPE;
    return recipe ? convert(recipe, recorder, err) : NULL;
}
