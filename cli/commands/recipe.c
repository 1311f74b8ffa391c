#include "recipe/recipe.h"
#include "cli/input.h"
#include "cli/output.h"

#include <stdio.h>

enum td_exit td_command_recipe(const struct td_settings *settings)
{
    struct td_error err;
    if (!settings->for_) {
        td_fail(&err, TD_E_USAGE, "recipe needs --for hiprofiler, --for hiperf or --for perfetto");
        return td_report_error(settings, NULL, &err);
    }
    const char *path = settings->operands->pdata[0];
    g_autoptr(td_snapshot) input = td_input_open(settings, path, &err);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text =
        input ? td_recipe_convert(td_snapshot_bytes(input), settings->for_, warnings, &err) : NULL;
    if (!text)
        return td_report_error(settings, path, &err);
    for (unsigned i = 0; i < warnings->len; i++)
        td_print_warning(path, "%s", (char *)warnings->pdata[i]);
    fputs(text, stdout);
    return TD_EXIT_DONE;
}
