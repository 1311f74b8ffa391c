/* The roll-ups that causes are searched in, run by run. One thread at a time per connection.
 *
 * `runs` are struct td_weighted_run, and a row's `run` is an index in them. */
#ifndef TD_STORE_PROFILES_H
#define TD_STORE_PROFILES_H

#include "store/costs.h"

/* All that one process has of one measure in one run. */
struct td_process_cost {
    guint run;
    const char *measure;        /* a sampled event, as in the roll-ups; or a kind of allocation */
    const char *canonical_name; /* of that event, as in metrics */
    const char *process;
    double value;
    double sampled_ns; /* the time that its samples stand for by their frequency; 0 without one */
    bool by_frame_pointers;
};

/* Both give an array that the caller unrefs, with its text in `texts`. */
GArray *td_select_sampled_processes(PGconn *db, const GArray *runs, GStringChunk *texts,
                                    struct td_error *err);
GArray *td_select_allocating_processes(PGconn *db, const GArray *runs, GStringChunk *texts,
                                       struct td_error *err);

enum td_cost_source {
    TD_FUNCTION_COSTS,
    TD_CALL_TREES,
    TD_LIVE_BYTES,
    TD_ALLOCATED_BYTES,
    TD_SLICE_TIMES, /* of all processes */
};

struct td_cost_query {
    const GArray *runs;
    const char *measure, *process; /* as in struct td_process_cost */
    const char *old_process;       /* its name in the baseline, if that differs; else NULL */
};

/* Its text lasts only as long as the call that is given it. */
struct td_stored_cost {
    guint run;
    const char *library, *name;
    double self, total;

    /* Of a call tree, in which a caller comes before its callees, and a trace's root first. */
    int64_t node, parent; /* the second is -1 for a root */
    double folded;        /* the part of `self` that is its callees', which were cut */
};

/* Calls `use` for each row, with one in memory at a time. */
bool td_each_cost(PGconn *db, enum td_cost_source source, const struct td_cost_query *query,
                  void (*use)(void *context, const struct td_stored_cost *cost), void *context,
                  struct td_error *err);

struct td_line_query {
    struct td_cost_query of;
    const char *library, *function;
    const char *old_name; /* of the function; may be NULL */
    bool with_callees;
};

struct td_line_cost {
    enum td_stored_role role;
    const char *source_file; /* may be NULL */
    int64_t line;
    double cost; /* its side's mean */
};

/* A function's heaviest lines on each side. An array that the caller unrefs, likewise. */
GArray *td_select_line_costs(PGconn *db, const struct td_line_query *query, GStringChunk *texts,
                             struct td_error *err);

#endif
