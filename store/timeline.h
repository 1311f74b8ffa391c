/* Reads all that a trace has to show along time, one row in memory at a time.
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
    TD_TIMELINE_STATE_TRACK, /* a thread that has states or wake-ups */
    TD_TIMELINE_STATE,
    TD_TIMELINE_WAKEUP, /* of the waker's thread, or of the woken one if no thread woke it */
    TD_TIMELINE_FRAME,
    TD_TIMELINE_SAMPLE_TRACK, /* a thread that was sampled */
    TD_TIMELINE_SAMPLE,
    TD_TIMELINE_KINDS,
};

/* Fields are as in the views. What a row lacks is TD_NULL or NULL. */
struct td_timeline_row {
    enum td_timeline_kind kind;
    int64_t ts, dur, pid, tid, cpu, priority, cookie;
    const char *name, *category, *end_state, *args;
    const char *counter_kind, *value; /* a counter's exact value, in digits */
    const char *details;              /* a JSON object with the view's other columns */
    bool is_cut;        /* a turn on a CPU whose end was lost, though the trace goes on */
    bool has_own_clock; /* samples that need not line up with the trace's other events */
    /* Of the wake-up that ended a sleep: the woken thread, and when it then ran. */
    int64_t woken_pid, woken_tid, run_ts;
};

/* From the first time until before the second. */
struct td_time_range {
    int64_t from_ts, to_ts;
};
#define TD_ALL_TIME ((struct td_time_range){INT64_MIN, INT64_MAX})

/* Starts the transaction to read in. Fails with TD_E_NOT_FOUND if there is nothing to read. */
bool td_timeline_open(PGconn *db, int64_t trace_id, struct td_error *err);

/* The trace's first and last time; 0 if it has none. */
bool td_timeline_extent(PGconn *db, int64_t trace_id, int64_t *start_ts, int64_t *end_ts,
                        struct td_error *err);

/* Calls `use` with each row that overlaps the range, which lasts for the call, and ends the
 * transaction. */
bool td_timeline_read(PGconn *db, int64_t trace_id, struct td_time_range range,
                      void (*use)(void *context, const struct td_timeline_row *row), void *context,
                      struct td_error *err);

#endif
