/* Where the time of one trace's frames and slices went. One thread at a time per connection.
 *
 * Each list is an array that the caller unrefs, with its text in the scope's `texts`. */
#ifndef TD_STORE_SPANS_H
#define TD_STORE_SPANS_H

#include "store/trace_facts.h"
#include "store/waits.h"

struct td_long_span {
    bool is_frame;
    const char *name; /* of a frame, its kind */
    int64_t ts, dur;
    bool is_late;
    const char *process, *thread; /* may be NULL */
    int64_t tid;
    bool is_split; /* or else it was too costly */
    double parts[TD_WAIT_PARTS];
};

/* The longest `most` frames, and as many slices, from the trace's events. */
GArray *td_select_longest_spans(const struct td_trace_scope *scope, int most, struct td_error *err);

/* A row of `wait_split`, with its longest one of `wait_cause`. */
struct td_summed_spans {
    enum td_wait_subject subject; /* a start-up, frames or slices */
    const char *name;
    int64_t count, dur;
    double parts[TD_WAIT_PARTS];
    int64_t waited; /* 0 if no wait is on record */
    struct td_waker_names waker, origin;
};

/* The longest `most` of each subject, from the roll-ups. */
GArray *td_select_summed_spans(const struct td_trace_scope *scope, int most, struct td_error *err);

#endif
