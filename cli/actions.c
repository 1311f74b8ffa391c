#include "cli/actions.h"

#include "cli/output.h"
#include "store/version.h"

static const struct td_action *find_action(const GPtrArray *operands,
                                           const struct td_action *actions)
{
    for (const struct td_action *action = actions; action->word; action++)
        if (g_str_equal(operands->pdata[0], action->word) &&
            operands->len == (action->takes_operand ? 2 : 1))
            return action;
    return NULL;
}

static bool is_absent_or_utf8(const char *text)
{
    return !text || g_utf8_validate(text, -1, NULL);
}

static bool run(const struct td_settings *settings, const struct td_action *action,
                struct td_error *err)
{
    const char *operand = action->takes_operand ? settings->operands->pdata[1] : NULL;
    if (!is_absent_or_utf8(operand) || !is_absent_or_utf8(settings->reason))
        return td_fail(err, TD_E_USAGE, "names and reasons must be UTF-8");
    g_autoptr(PGconn) db = td_db_open(settings->database_url, err);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    return db && action->run(&(struct td_action_call){settings, operand, db, texts}, err);
}

enum td_exit td_run_action(const struct td_settings *settings, const struct td_action *actions,
                           const char *usage)
{
    struct td_error err;
    const struct td_action *action = find_action(settings->operands, actions);
    bool done = action ? run(settings, action, &err) : td_fail(&err, TD_E_USAGE, "%s", usage);
    return done ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
