#include "cli/actions.h"

#include "cli/output.h"
#include "store/db.h"
#include "store/version.h"

static const struct td_action *find_action(const GPtrArray *operands,
                                           const struct td_actions *command)
{
    for (size_t i = 0; i < command->count; i++)
        if (g_str_equal(operands->pdata[0], command->actions[i].word) &&
            operands->len == (command->actions[i].parameters ? 2 : 1))
            return &command->actions[i];
    return NULL;
}

static bool run(const struct td_settings *settings, const struct td_actions *command,
                struct td_error *err)
{
    const struct td_action *action = find_action(settings->operands, command);
    if (!action)
        return td_fail(err, TD_E_USAGE, "%s", command->usage);
    const char *parameters[] = {action->parameters ? settings->operands->pdata[1] : NULL,
                                command->parameters[0], command->parameters[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        if (parameters[i] && !g_utf8_validate(parameters[i], -1, NULL))
            return td_fail(err, TD_E_USAGE, "names and reasons must be UTF-8");
    g_autoptr(PGconn) db = td_db_connect(settings->database_url, err);
    g_autoptr(PGresult) rows =
        db && td_check_schema(db, err)
            ? td_db_query(db, action->sql, action->parameters, parameters, err)
            : NULL;
    if (!rows)
        return false;
    if (!PQntuples(rows) && action->parameters)
        return td_fail(err, TD_E_NOT_FOUND, "%s: %s", parameters[0], action->nothing);
    if (!PQntuples(rows) && !settings->json)
        td_print_line("%s", action->nothing);
    for (int row = 0; row < PQntuples(rows); row++) {
        g_autoptr(cJSON) json = cJSON_Parse(PQgetvalue(rows, row, 0));
        if (settings->json)
            td_print_json(json);
        else
            td_print_line("%s", PQgetvalue(rows, row, 1));
    }
    return true;
}

enum td_exit td_run_action(const struct td_settings *settings, const struct td_actions *command)
{
    struct td_error err;
    return run(settings, command, &err) ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
