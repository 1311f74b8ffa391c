/* The files named on a command line, as bytes. */
#ifndef TD_INPUT_H
#define TD_INPUT_H

#include "base/files/snapshot.h"
#include "cli/commands.h"
#include "gate/policy/policy.h"

/* A trace. The caller checks it against --max-blob-size before reading it, and frees it. */
struct td_snapshot *td_input_trace(const struct td_settings *settings, const char *path,
                                   struct td_error *err);

/* Any file, whole: --max-blob-size only ends an endless pipe. The caller frees it. */
struct td_snapshot *td_input_open(const struct td_settings *settings, const char *path,
                                  struct td_error *err);

/* What to look a trace up by: a regular file's SHA-256, or else the operand. Free it. */
char *td_input_key(const struct td_settings *settings, const char *operand, struct td_error *err);

/* --policy, or the default one; and --csv. The caller frees them. */
struct td_policy *td_input_policy(const struct td_settings *settings, struct td_error *err);
struct td_measurements *td_input_csv(const struct td_settings *settings, struct td_error *err);

/* Calls `handle` for each operand, and returns the highest exit status. It goes on after a bad
 * file, and stops when a service is unreachable. */
enum td_exit td_each_file(const struct td_settings *settings,
                          enum td_exit (*handle)(const struct td_settings *settings,
                                                 const char *path, void *context),
                          void *context);

#endif
