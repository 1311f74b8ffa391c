/* Reads a trace's threads, scheduling, slices and counters, one row in memory at a time.
 * One thread at a time per connection. */
#ifndef TD_STORE_TIMELINE_H
#define TD_STORE_TIMELINE_H

#include "codec/core/table.h"
#include "store/db.h"

/* In the order in which they come. */
enum td_timeline_kind {
    TD_TIMELINE_PROCESS,
    TD_TIMELINE_THREAD,
    TD_TIMELINE_CPU_TRACK, /* a CPU that ran threads or, with a category, that kind of interrupt */
    TD_TIMELINE_SCHED_SLICE,
    TD_TIMELINE_SLICE,       /* in order of start, outer ones first */
    TD_TIMELINE_ASYNC_SLICE, /* and system calls, which overlap markers without nesting */
    TD_TIMELINE_COUNTER,
    TD_TIMELINE_KINDS,
};

/* Fields are as in the views. What a row lacks is TD_NULL or NULL. */
struct td_timeline_row {
    enum td_timeline_kind kind;
    int64_t ts, dur, pid, tid, cpu, priority, cookie;
    const char *name, *category, *end_state, *args;
    const char *counter_kind, *value; /* a counter's exact value, in digits */
};

/* Starts the transaction to read in. Fails with TD_E_NOT_FOUND if there is nothing to read. */
bool td_timeline_open(PGconn *db, int64_t trace_id, struct td_error *err);

/* Calls `use` with each row, which lasts for the call, and ends the transaction. */
bool td_timeline_read(PGconn *db, int64_t trace_id,
                      void (*use)(void *context, const struct td_timeline_row *row), void *context,
                      struct td_error *err);

#endif
