/* The service's log: one line per entry on standard error, as text or JSON.
 *
 * Safe on any thread and in a forked child: a line is one write. */
#ifndef TD_LOG_H
#define TD_LOG_H

#include <stdbool.h>

enum td_log_level {
    TD_LOG_DEBUG,
    TD_LOG_INFO,
    TD_LOG_WARNING,
    TD_LOG_ERROR,
};

/* A plain value: copy it and set `upload_id` for the entries of one job. */
struct td_logger {
    enum td_log_level level; /* the lowest that is written */
    bool json;
    const char *upload_id; /* may be NULL */
};

void td_log(const struct td_logger *logger, enum td_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Valid UTF-8 without control characters, so that untrusted text can neither forge a line nor
 * steer a terminal. The caller frees it with g_free. */
char *td_printable(const char *text);

#endif
