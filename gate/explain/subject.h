/* What a metric is about, and so which costs may explain it. One thread at a time per connection.
 */
#ifndef TD_EXPLAIN_SUBJECT_H
#define TD_EXPLAIN_SUBJECT_H

#include "gate/explain/question.h"

enum td_subject_kind {
    TD_ABOUT_OTHER,
    TD_ABOUT_TIME,  /* of which running may be a part */
    TD_ABOUT_EVENT, /* a sampled one */
    TD_ABOUT_MEMORY,
};

/* What is not known is NULL. */
struct td_subject {
    enum td_subject_kind kind;
    bool is_direct;  /* all of the process's cost is in the metric, and nothing else */
    bool is_running; /* what it grew by is known to be in the profile */
    /* An event's canonical name or a kind of allocation, perhaps followed by "/" and more. */
    const char *measure;
    const char *process;
    enum td_process_match {
        TD_PROCESS_IS,
        TD_PROCESS_BEGINS, /* "/" and more follow it */
        TD_PROCESS_MATCHES,
    } process_match;
    const char *slice;
    const char *function, *library; /* patterns, for a metric that is only their cost */

    /* Of a percentile: the metric that counts its items, and the share that is at or above it. */
    const char *count_metric;
    double tail;
    bool is_peak;
};

/* By its name alone: whether it is a process's CPU time, period or heap. */
bool td_is_measured_directly(const char *metric);

/* `waits` may be NULL. */
bool td_find_subject(const struct td_inquiry *inquiry, const struct td_question *question,
                     const struct td_waits *waits, struct td_subject *subject);

/* Any process is that of a subject which names none. */
bool td_subject_has_process(const struct td_subject *subject, const char *process);

#endif
