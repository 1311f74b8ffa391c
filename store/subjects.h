/* What a defined metric is about, for those who explain its changes. One thread at a time per
 * connection. */
#ifndef TD_STORE_SUBJECTS_H
#define TD_STORE_SUBJECTS_H

#include "store/db.h"

/* What the definition does not say is NULL. Names are patterns with * and ?. */
struct td_metric_subject {
    /* elapsed (from one marker to another), slice, thread_time, counter, memory, profile or sql.
     * NULL if the metric is not a defined one. */
    const char *kind;
    const char *measure; /* as in docs/metrics.md, such as duration, p90, cpu_time or period */
    const char *process;
    const char *slice;              /* that is measured, or during which it is measured */
    const char *event;              /* as the user spelt it, such as cycles */
    const char *function, *library; /* as in profile_function */
};

/* Of the current definition of `metric` in the project of a run. The text is kept in `texts`. */
bool td_select_metric_subject(PGconn *db, int64_t run_id, const char *metric, GStringChunk *texts,
                              struct td_metric_subject *subject, struct td_error *err);

#endif
