/* The child process that decodes and loads, so that a crash costs one trace and not the worker.
 *
 * It serves job after job over one database connection, keeps nothing else between them, and is
 * replaced when it dies.
 *
 * A child belongs to one thread, and the kernel kills it when that thread ends. */
#ifndef TD_CHILD_H
#define TD_CHILD_H

#include "base/log.h"
#include "store/attempt.h"
#include "store/uploads.h"
#include "transport/archive.h"
#include "worker/job/budget.h"
#include "worker/job/process.h"
#include "worker/monitor/stats.h"

#include <stdatomic.h>

/* With `process` zeroed, it has no child yet. */
struct td_child {
    const atomic_bool *cancel;    /* once set, a load is rolled back and ends with TD_E_CANCELLED */
    struct td_attempts *attempts; /* a load ends with its attempt, and is timed by its clock */
    int64_t timeout_ms;
    uint64_t max_memory; /* the decoder's budget; the whole process may have a little more */
    struct td_share *share;
    struct td_stats *stats;
    struct td_logger log;

    struct td_process process;
    int64_t clock_ms;  /* the attempt's, when last seen */
    unsigned partings; /* of `attempts`, when the process began */
    bool gave_way;
    bool awaits_archive, archive_was_down;
};

/* What all of a worker's children may hold together. */
uint64_t td_child_budget(uint64_t max_memory);

/* Makes sure that a child is ready. Loading does so too; this spares the first trace the wait. */
bool td_child_start(struct td_child *child, struct td_error *err);
void td_child_stop(struct td_child *child);

/* td_keeper_load in the child, on the file `blob`. TD_E_WORKER_CRASHED means that the child died,
 * or ran out of time or memory, with this blob in hand. It is given for nothing else.
 * A load that is `alone` has no other beside it. */
bool td_child_load(struct td_child *child, const struct td_upload *upload, int blob, bool alone,
                   struct td_outcome *outcome, struct td_error *err);

/* The child's whole work: it serves until its parent hangs up. */
void td_child_serve(const char *database_url, struct td_archive *archive,
                    const struct td_decode_options *options);

#endif
