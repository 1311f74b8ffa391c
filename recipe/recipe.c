#include "recipe/recipe.h"

#include "base/files/user_file.h"
#include "recipe/hiperf.h"
#include "recipe/hiprofiler.h"
#include "recipe/perfetto.h"

/* Takes the key out of `members`. Linux is the default, since its limits are the tighter. */
static bool take_kernel(cJSON *members, enum td_kernel *kernel, struct td_error *err)
{
    g_autoptr(cJSON) given = cJSON_DetachItemFromObject(members, "kernel");
    g_autofree char *text = given ? td_recipe_text(given) : g_strdup("linux");
    g_autofree char *name = td_recipe_name(text, "linux hongmeng", "kernel", err);
    *kernel = g_strcmp0(name, "hongmeng") == 0 ? TD_KERNEL_HONGMENG : TD_KERNEL_LINUX;
    return name;
}

static char *convert(const cJSON *recipe, const char *recorder, GPtrArray *warnings,
                     struct td_error *err)
{
    g_autoptr(cJSON) members = td_recipe_members(
        recipe, "description kernel hiperf request_id session_config plugin_configs", err);
    enum td_kernel kernel = TD_KERNEL_LINUX;
    if (!members || !take_kernel(members, &kernel, err))
        return NULL;
    cJSON_DeleteItemFromObject(members, "description");
    g_autoptr(cJSON) hiperf = cJSON_DetachItemFromObject(members, "hiperf");
    g_autofree char *command = hiperf ? td_hiperf_command(hiperf, kernel, err) : NULL;
    if (hiperf && !command) {
        td_fail_within(err, "hiperf");
        return NULL;
    }
    bool for_hiperf = strcmp(recorder, "hiperf") == 0;
    if (for_hiperf && !hiperf) {
        TD_BAD_RECIPE(err, "--for hiperf needs the key \"hiperf\"");
        return NULL;
    }
    bool for_hiprofiler = strcmp(recorder, "hiprofiler") == 0;
    bool has_session = members->child || for_hiprofiler || !hiperf;
    g_autoptr(td_recipe_session) session =
        has_session ? td_recipe_session_read(members, hiperf, kernel, err) : NULL;
    if (has_session && !session)
        return NULL;
    if (for_hiperf)
        return g_steal_pointer(&command);
    return for_hiprofiler ? td_hiprofiler_text(session)
                          : td_perfetto_config_text(session, command, warnings, err);
}

char *td_recipe_convert(struct td_bytes file, const char *recorder, GPtrArray *warnings,
                        struct td_error *err)
{
    g_autoptr(cJSON) recipe = td_user_file_json(file, err);
    if (!recipe)
        err->code = TD_E_BAD_RECIPE;
    return recipe ? convert(recipe, recorder, warnings, err) : NULL;
}
