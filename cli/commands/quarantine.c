#include "store/quarantine.h"
#include "base/json.h"
#include "cli/actions.h"
#include "cli/output.h"

static void print_json(const struct td_quarantine *quarantine)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "device", quarantine->device);
    cJSON_AddStringToObject(json, "since", quarantine->since.iso);
    td_json_add_text_or_null(json, "until", quarantine->until.iso);
    td_json_add_text_or_null(json, "reason", quarantine->reason);
    td_print_json(json);
}

static void print_added(const struct td_quarantine *quarantine)
{
    td_print_line("Quarantined %s.", quarantine->device);
}

static void print_released(const struct td_quarantine *quarantine)
{
    td_print_line("Released %s. Its runs count from now on.", quarantine->device);
}

static void print_removed(const struct td_quarantine *quarantine)
{
    td_print_line("Removed the quarantine of %s. Those runs count again.", quarantine->device);
}

static void print_listed(const struct td_quarantine *quarantine)
{
    const char *reason = quarantine->reason;
    td_print_line("%s  since %s%s%s", quarantine->device, quarantine->since.rounded,
                  reason ? "  " : "", reason ? reason : "");
}

/* False if there is no array, because the store failed. */
static bool print_all(const struct td_action_call *call, const GArray *quarantines,
                      void (*print_text)(const struct td_quarantine *quarantine))
{
    for (guint i = 0; quarantines && i < quarantines->len; i++)
        (call->settings->json ? print_json
                              : print_text)(&g_array_index(quarantines, struct td_quarantine, i));
    return quarantines != NULL;
}

static bool add_device(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) added = td_quarantine_add(call->db, call->operand, call->settings->reason,
                                                call->settings->since, call->texts, err);
    return print_all(call, added, print_added);
}

static bool release_device(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) released = td_quarantine_release(call->db, call->operand, call->texts, err);
    return print_all(call, released, print_released);
}

static bool remove_device(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) removed = td_quarantine_remove(call->db, call->operand, call->texts, err);
    return print_all(call, removed, print_removed);
}

static bool list_devices(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) quarantines = td_quarantine_list(call->db, call->texts, err);
    if (quarantines && quarantines->len == 0 && !call->settings->json)
        td_print_line("No device is in quarantine.");
    return print_all(call, quarantines, print_listed);
}

enum td_exit td_command_quarantine(const struct td_settings *settings)
{
    static const struct td_action actions[] = {
        {"add", .takes_operand = true, .run = add_device},
        {"release", .takes_operand = true, .run = release_device},
        {"remove", .takes_operand = true, .run = remove_device},
        {"list", .run = list_devices},
        {0},
    };
    return td_run_action(settings, actions,
                         "quarantine takes add DEVICE, release DEVICE, remove DEVICE or list");
}
