#include "base/json.h"
#include "cli/actions.h"
#include "cli/output.h"
#include "store/pins.h"
#include "store/projects.h"

static void print_json(const struct td_pin *pin)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "build", pin->build);
    cJSON_AddStringToObject(json, "pinned_at", pin->pinned_at.iso);
    cJSON_AddStringToObject(json, "project", pin->project);
    td_print_json(json);
}

static void print_added(const struct td_pin *pin)
{
    td_print_line("Pinned %s.", pin->build);
}

static void print_removed(const struct td_pin *pin)
{
    td_print_line("Unpinned %s.", pin->build);
}

static void print_listed(const struct td_pin *pin)
{
    if (g_str_equal(pin->project, TD_DEFAULT_PROJECT))
        td_print_line("%s  %s", pin->pinned_at.rounded, pin->build);
    else
        td_print_line("%s  %s  project=%s", pin->pinned_at.rounded, pin->build, pin->project);
}

/* False if there is no array, because the store failed. */
static bool print_all(const struct td_action_call *call, const GArray *pins,
                      void (*print_text)(const struct td_pin *pin))
{
    for (guint i = 0; pins && i < pins->len; i++)
        (call->settings->json ? print_json : print_text)(&g_array_index(pins, struct td_pin, i));
    return pins != NULL;
}

static bool add_pin(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) added =
        td_pin_add(call->db, call->settings->project, call->operand, call->texts, err);
    return print_all(call, added, print_added);
}

static bool remove_pin(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) removed =
        td_pin_remove(call->db, call->settings->project, call->operand, call->texts, err);
    return print_all(call, removed, print_removed);
}

static bool list_pins(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) pins = td_pin_list(call->db, call->settings->project, call->texts, err);
    if (pins && pins->len == 0 && !call->settings->json)
        td_print_line("No build is pinned.");
    return print_all(call, pins, print_listed);
}

enum td_exit td_command_pin(const struct td_settings *settings)
{
    static const struct td_action actions[] = {
        {"add", .takes_operand = true, .run = add_pin},
        {"remove", .takes_operand = true, .run = remove_pin},
        {"list", .run = list_pins},
        {0},
    };
    return td_run_action(settings, actions, "pin takes add BUILD, remove BUILD or list");
}
