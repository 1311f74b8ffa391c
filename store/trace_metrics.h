/* One trace's metrics, as one project sees them. One thread at a time per connection.
 *
 * Each list is an array that the caller unrefs, with its text in the scope's `texts`. */
#ifndef TD_STORE_TRACE_METRICS_H
#define TD_STORE_TRACE_METRICS_H

#include "store/trace_facts.h"

struct td_trace_metric {
    int64_t total; /* of those that match, listed or not */
    const char *name, *unit;
    const char *source; /* built-in, defined or uploaded */
    const char *status; /* as in the view `defined_metric` */
    const char *error;  /* may be NULL */

    /* If it was measured. Uploads can give a name several values. */
    double least, greatest;
    int64_t values;
};

/* The project's own, and then the largest few of each built-in family. */
GArray *td_select_leading_metrics(const struct td_trace_scope *scope, int most,
                                  struct td_error *err);

/* Those with `text` in their names, in either case, by name from the `first`, which counts from 0.
 * It also reads the overflow. */
GArray *td_search_trace_metrics(const struct td_trace_scope *scope, const char *text,
                                uint64_t first, int most, struct td_error *err);

#endif
