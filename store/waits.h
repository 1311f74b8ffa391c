/* The roll-ups of waits, CPU frequency and load, run by run. One thread at a time per connection.
 *
 * `runs` are struct td_weighted_run, and a row's `run` is an index in them. Each function returns
 * an array that the caller unrefs, with its text in `texts`. */
#ifndef TD_STORE_WAITS_H
#define TD_STORE_WAITS_H

#include "codec/metrics/wait_kinds.h"
#include "store/costs.h"

struct td_wait_selection {
    const GArray *runs;
    enum td_wait_subject subject;
    const char *name; /* of the subject; a defined metric's own */
    bool is_pattern;  /* with * and ? */
    GStringChunk *texts;
};

struct td_run_split {
    const char *model;  /* may be NULL */
    bool is_rolled_up;  /* or else an older release loaded one of its traces */
    bool has_scheduler; /* events */

    double count; /* of the subject; 0 if it has no row */
    double parts[TD_WAIT_PARTS];
    const char *process;
};

/* One for each run, in their order. */
GArray *td_select_run_splits(PGconn *db, const struct td_wait_selection *selection,
                             struct td_error *err);

struct td_waker_names {
    enum td_waker_kind kind;
    const char *process, *thread, *slice; /* each may be NULL; an interrupt's name is its slice */
};

/* For the files of this folder: from four columns, of which the first has the kind's number. */
struct td_waker_names td_row_waker(const struct td_row *row, int first);

struct td_run_wait {
    guint run;
    struct td_waker_names waker, origin;
    double dur;
};

GArray *td_select_run_waits(PGconn *db, const struct td_wait_selection *selection,
                            struct td_error *err);

/* As in the view `wait_cause`. */
const char *td_waker_kind_name(enum td_waker_kind kind);

struct td_run_cpu {
    guint run;
    int cpu;
    double dur, khz;
};

/* In order of CPU. */
GArray *td_select_run_cpus(PGconn *db, const GArray *runs, struct td_error *err);

struct td_run_load {
    guint run;
    const char *process;
    double cpu_time; /* by the scheduler's events, or without any by a profile's clock */
    double span;     /* of the run's traces */
};

/* In order of process. */
GArray *td_select_run_loads(PGconn *db, const GArray *runs, GStringChunk *texts,
                            struct td_error *err);

#endif
