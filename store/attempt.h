/* A worker's lease on the upload that it is working on: a row in store.attempt, which a thread
 * keeps alive over a connection of its own. The row counts failures across restarts, and once it
 * expires, other workers take the upload over and end its transaction.
 *
 * A lease only saves work and bounds waits. What keeps a trace from loading twice is its claim.
 *
 * One attempt at a time, and all calls from one thread. */
#ifndef TD_ATTEMPT_H
#define TD_ATTEMPT_H

#include "base/error.h"

#include <stdint.h>

struct td_attempts;

struct td_attempt {
    char lease_id[64];   /* store.attempt.holder; also names the load's transaction */
    int failures;        /* earlier tries that the blob is blamed for */
    int takeovers;       /* earlier tries whose whole worker died or froze */
    int strikes;         /* those of them that were alone, since the last death in a pause */
    int64_t survived_ms; /* no such try lasted longer */
    bool rival_remains;  /* a stale load is open that neither our login nor the owner may end */
};

/* A lease expires `lifetime_ms` after its last heartbeat. It connects on first use. */
struct td_attempts *td_attempts_open(const char *url, int64_t lifetime_ms, int64_t heartbeat_ms,
                                     struct td_error *err);
void td_attempts_close(struct td_attempts *attempts);

/* Fails with TD_E_UPLOAD_BUSY while another worker holds the upload. */
bool td_attempt_begin(struct td_attempts *attempts, const char *upload_id, const char *source,
                      struct td_attempt *attempt, struct td_error *err);

/* Records the stage of a trial, `pausing` or `alone`, for whoever takes over. */
bool td_attempt_enter_stage(struct td_attempts *attempts, const char *stage, struct td_error *err);

/* Whether, since the lease in hand began, the database was away or this worker was frozen. */
bool td_attempt_saw_outage(struct td_attempts *attempts);

/* Releases the lease, if there is one. Should the database not hear of it, the lease expires. */
void td_attempt_release(struct td_attempts *attempts);

/* The same after a failed try, with or without a lease. It notes the error for the operator, and
 * counts one of class TD_REPEATABLE against the blob. */
void td_attempt_fail(struct td_attempts *attempts, const char *upload_id, const char *source,
                     const struct td_error *failure);

/* Forgets an upload that has its outcome, whoever held it. */
bool td_attempt_finish(struct td_attempts *attempts, const char *upload_id, struct td_error *err);

/* True once a heartbeat has found that the upload is no longer ours, or is to be skipped. */
bool td_attempt_is_lost(const struct td_attempts *attempts);

/* How often it had to connect anew, and found no load of ours on that server. A connection that is
 * older than such a parting may lead to a host that has fallen silent. */
unsigned td_attempt_partings(const struct td_attempts *attempts);

/* A clock that a deadline can fairly use. It advances with each answered heartbeat, so it stands
 * still while the database is away, the worker is frozen, or the server holds the load up. */
void td_attempt_reset_clock(struct td_attempts *attempts);
int64_t td_attempt_clock_ms(const struct td_attempts *attempts);

#endif
