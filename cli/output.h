/* What commands print: results on standard output, errors on standard error. */
#ifndef TD_OUTPUT_H
#define TD_OUTPUT_H

#include "cli/commands.h"
#include "store/outcome.h"

/* One line, flushed. */
void td_print_json(const cJSON *json);

/* A line of text that may quote untrusted input. */
void td_print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints an error (with --json, as an object too) and returns the exit status for it.
 * `file` may be NULL. */
enum td_exit td_report_error(const struct td_settings *settings, const char *file,
                             const struct td_error *err);

/* The same on standard error alone, even with --json. */
enum td_exit td_print_error(const struct td_settings *settings, const char *file,
                            const struct td_error *err);

/* On standard error. It may quote untrusted input. */
void td_print_warning(const char *file, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints what became of a file, and returns the exit status for it. */
enum td_exit td_report_outcome(const struct td_settings *settings, const char *file,
                               const struct td_outcome *outcome);

/* Says on standard error which labels of an upload its run does not have, and what is wrong with
 * its values. */
void td_warn_of_outcome(const char *subject, const cJSON *outcome);

/* ", 6 values in 2 runs", or "" for an outcome without results. The caller frees it. */
char *td_describe_values(const cJSON *outcome);

/* An object of labels as "  name=value" for each. The caller frees it. */
char *td_format_labels(const cJSON *labels);

/* A copy of `json` that starts with the member "file". The caller deletes it. */
cJSON *td_json_with_file(const char *file, const cJSON *json);

#endif
