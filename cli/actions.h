/* Commands whose first operand says what to do to a short list in the database: `pin add 42`. */
#ifndef TD_ACTIONS_H
#define TD_ACTIONS_H

#include "cli/commands.h"
#include "store/db.h"

struct td_action_call {
    const struct td_settings *settings;
    const char *operand; /* NULL if the action takes none */
    PGconn *db;
    GStringChunk *texts; /* for what the store returns */
};

struct td_action {
    const char *word;
    bool takes_operand;
    bool (*run)(const struct td_action_call *call, struct td_error *err);
};

/* Runs the action that the operands name, or complains with `usage`. A NULL word ends `actions`. */
enum td_exit td_run_action(const struct td_settings *settings, const struct td_action *actions,
                           const char *usage);

#endif
