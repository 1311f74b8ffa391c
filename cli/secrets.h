/* Passwords and keys: read from files, and kept out of the list of processes. */
#ifndef TD_CLI_SECRETS_H
#define TD_CLI_SECRETS_H

#include "cli/settings.h"

/* Completes the database URL from its files, and blots out the secrets in the command line. Call
 * it before any other thread exists. */
bool td_secrets_prepare(struct td_settings *settings, struct td_error *err);

#endif
