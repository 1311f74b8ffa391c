/* Where the cost of a gate's runs went. One thread at a time per connection. */
#ifndef TD_STORE_COSTS_H
#define TD_STORE_COSTS_H

#include "store/runs.h"

struct td_weighted_run {
    int64_t id;
    enum td_stored_role role; /* the baseline or the candidate */
    double weight;            /* in the mean of its side */
    guint peers;              /* numbers the runs that it is compared with, from 0 */
};

enum td_cost_kind {
    TD_COST_FUNCTION,
    TD_COST_LIBRARY,
    TD_COST_THREAD,
    TD_COST_SLICE,
    TD_COST_ALLOCATION_SITE,
};

/* As in the view store.cost. */
const char *td_cost_kind_name(enum td_cost_kind kind);

/* One function, library, thread, slice or allocation site, by one measure. */
struct td_cost_change {
    enum td_cost_kind kind;
    const char *measure;                  /* a sampled event, "cpu_time", "live_bytes" and so on */
    const char *name, *library, *process; /* each may be NULL */
    double baseline, candidate, change;   /* per run */

    /* For the caller to fill in. */
    bool stands_out;      /* from its noise */
    const char *old_name; /* of a function that was renamed */
};

/* Up to `at_most` parts of each kind and measure, which stand together, the largest change first.
 * `runs` are struct td_weighted_run. Returns an array of struct td_cost_change that the caller
 * unrefs, with their text in `texts`. */
GArray *td_select_largest_changes(PGconn *db, const GArray *runs, int at_most, GStringChunk *texts,
                                  struct td_error *err);

/* One run's cost of a part. Both are indexes in what was asked for. */
struct td_part_cost {
    guint part, run;
    double value;
};

/* Of these struct td_cost_change: an array that the caller unrefs. */
GArray *td_select_part_costs(PGconn *db, const GArray *runs, const GArray *parts,
                             struct td_error *err);

/* The ids of struct td_weighted_run, as a parameter of a query. The caller frees it. */
GString *td_array_of_runs(const GArray *runs);

/* Over those of `runs`, of struct td_weighted_run, that have the metric; NaN if none has. */
bool td_select_metric_mean(PGconn *db, const GArray *runs, const char *metric, double *mean,
                           struct td_error *err);

#endif
