/* What a worker has done and how it fares, for /healthz, /readyz and /metrics.
 *
 * Safe on any thread. */
#ifndef TD_MONITOR_STATS_H
#define TD_MONITOR_STATS_H

#include "store/outcome.h"
#include "worker/monitor/exposition.h"

#define TD_STAGES(X)               \
    X(TD_STAGE_QUEUE, "queue")     \
    X(TD_STAGE_FETCH, "fetch")     \
    X(TD_STAGE_LOAD, "load")       \
    X(TD_STAGE_HASH, "hash")       \
    X(TD_STAGE_DECODE, "decode")   \
    X(TD_STAGE_COPY, "copy")       \
    X(TD_STAGE_PUBLISH, "publish") \
    X(TD_STAGE_TOTAL, "total")

enum td_stage {
#define TD_STAGE_ID(id, name) id,
    TD_STAGES(TD_STAGE_ID) TD_STAGE_COUNT
#undef TD_STAGE_ID
};

enum td_dependency {
    TD_NEEDS_DATABASE,
    TD_NEEDS_KAFKA,
    TD_DEPENDENCY_COUNT
};
enum td_phase {
    TD_STARTING,
    TD_WORKING,
    TD_STOPPING
};

enum {
    TD_STALL_SECONDS =
        30, /* without a turn of the main loop, after which the worker is unhealthy */
};

/* A plain value. Times ending in `_at` are µs since 1970, and the others are monotonic µs. */
struct td_figures {
    int64_t started_at;
    enum td_phase phase;
    uint64_t turns;
    int64_t last_turn;
    bool up[TD_DEPENDENCY_COUNT];
    enum td_code obstacle; /* the outage that the worker is waiting out, or TD_OK */

    unsigned jobs;       /* in hand */
    int64_t job_start;   /* the earliest of theirs; 0 without any */
    int64_t uploaded_at; /* likewise */

    int64_t stall_timeout_us;
    int64_t stalled_us; /* how long the worker, or one job, has had work and made no progress */
    int64_t hung_us;    /* how long something has stood still that no failure or outage explains */

    uint64_t loaded, duplicates, rejected[TD_CODE_COUNT], retries[TD_CODE_COUNT];
    uint64_t bytes, events, rows;
    struct td_histogram stages[TD_STAGE_COUNT];
};

struct td_stats;

/* The worker's own handle, which also stands for the thread that reads uploads. */
struct td_stats *td_stats_new(int64_t stall_timeout_ms);
void td_stats_free(struct td_stats *stats);

/* A handle on the same figures for a thread that runs jobs. It is freed with the worker's. */
struct td_stats *td_stats_for_slot(struct td_stats *stats);

struct td_figures td_stats_read(struct td_stats *stats);

/* Phases only advance. */
void td_stats_phase(struct td_stats *stats, enum td_phase phase);
void td_stats_dependency(struct td_stats *stats, enum td_dependency dependency, bool up);

/* The main loop has turned. It waits for neither a service nor a job. */
void td_stats_turn(struct td_stats *stats);

/* The worker has work if it holds uploads, if the brokers say that its partitions have some, or if
 * it fails to read one. */
void td_stats_holding(struct td_stats *stats, bool any);
void td_stats_backlog(struct td_stats *stats, bool any);
void td_stats_reading(struct td_stats *stats, enum td_code failure);

/* The handle's thread is not stuck in a call; its job has also come nearer to its end. */
void td_stats_alive(struct td_stats *stats);
void td_stats_advance(struct td_stats *stats);

/* The job advances whenever this file grows. -1 ends that, and must come before it is closed. */
void td_stats_watch_file(struct td_stats *stats, int fd);

/* `uploaded_at` is 0 if unknown. The outcome is NULL for a job that was left unfinished. */
void td_stats_job_begins(struct td_stats *stats, int64_t uploaded_at);
void td_stats_job_ends(struct td_stats *stats, const struct td_outcome *outcome);

/* A stage that began at the monotonic time `start` has succeeded. */
void td_stats_stage(struct td_stats *stats, enum td_stage stage, int64_t start);

/* Likewise for a load. Not for a recalled outcome, whose rows were counted when they were new. */
void td_stats_load(struct td_stats *stats, const struct td_outcome *outcome, int64_t start);

/* A step has failed and will be repeated; a step has worked. */
void td_stats_retry(struct td_stats *stats, enum td_code code);
void td_stats_step_worked(struct td_stats *stats);

/* NULL if all is well, or else the reason, which is a constant. */
const char *td_why_unhealthy(const struct td_figures *figures, int64_t now);
const char *td_why_unready(const struct td_figures *figures);

#endif
