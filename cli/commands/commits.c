#include "base/json.h"
#include "cli/actions.h"
#include "cli/input.h"
#include "cli/output.h"
#include "gate/ancestry/add.h"
#include "store/projects.h"

static bool add_commits(const struct td_action_call *call, struct td_error *err)
{
    const struct td_settings *settings = call->settings;
    const char *project = settings->project ? settings->project : TD_DEFAULT_PROJECT;
    g_autoptr(td_snapshot) file = td_input_open(settings, call->operand ? call->operand : "-", err);
    struct td_commits_added counts;
    if (!file ||
        !td_add_commits(call->db, project, settings->branch, td_snapshot_bytes(file), &counts, err))
        return false;
    if (!settings->json) {
        td_print_line("Commits of project %s: %u listed, %u new.", project, counts.listed,
                      counts.added);
        return true;
    }
    g_autoptr(cJSON) json = td_commits_added_json(project, &counts);
    td_print_json(json);
    return true;
}

enum td_exit td_command_commits(const struct td_settings *settings)
{
    static const struct td_action actions[] = {
        {"add", .run = add_commits},
        {"add", .takes_operand = true, .run = add_commits},
        {0},
    };
    return td_run_action(settings, actions, "commits takes add [FILE]");
}
