/* A client of the debuginfod servers that the operator lists.
 *
 * Nothing that a server does is an error: it is logged, and remembered for a while so that the next
 * trace does not wait for it too. One thread at a time. */
#ifndef TD_DEBUGINFOD_H
#define TD_DEBUGINFOD_H

#include "base/error.h"
#include "base/log.h"

#include <glib.h>
#include <stdint.h>

struct td_debuginfod_config {
    const char *urls;              /* between commas or spaces */
    uint64_t timeout_ms, max_size; /* of all requests between two resets */
    const char *spool_dir;
    struct td_logger log;
};

struct td_debuginfod_request {
    const char *build_id; /* lower-case hex */
    const char *kind;     /* "executable" or "debuginfo" */

    /* Whether a server's answer is the file that was asked for. */
    bool (*check)(const struct td_debuginfod_request *request, GMappedFile *file,
                  struct td_error *err);
};

/* Fails with TD_E_USAGE, and quotes no URL. */
struct td_debuginfod *td_debuginfod_new(const struct td_debuginfod_config *config,
                                        struct td_error *err);
void td_debuginfod_free(struct td_debuginfod *client);

/* The first good answer, as a spool file that the caller unrefs; or NULL. */
GMappedFile *td_debuginfod_fetch(struct td_debuginfod *client,
                                 const struct td_debuginfod_request *request);

/* Gives the next trace the whole time and size. */
void td_debuginfod_reset(struct td_debuginfod *client);

#endif
