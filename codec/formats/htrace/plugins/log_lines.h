/* What the two logs, hilog and hisysevent, have in common. */
#ifndef TD_LOG_LINES_H
#define TD_LOG_LINES_H

#include "codec/core/owners.h"

/* The recorder numbers its lines from 1, so a gap is a loss. `last` starts at 0; what precedes the
 * first line is no loss, since it can be in an earlier part of a split recording. */
static inline void td_count_lost_lines(struct td_trace *trace, const char *log, uint64_t *last,
                                       uint64_t number)
{
    if (*last && number > *last)
        td_trace_count(trace, TD_Q_LOST_EVENTS, log, number - *last - 1);
    *last = number;
}

struct td_author {
    int64_t itid, ipid; /* TD_NULL if the line does not say */
};

static inline struct td_author td_line_author(struct td_trace *trace, int64_t pid, int64_t tid,
                                              int64_t ts)
{
    struct td_author author = {TD_NULL, TD_NULL};
    int32_t known_pid = pid > 0 && pid <= INT32_MAX ? (int32_t)pid : 0;
    if (known_pid)
        author.ipid = td_process_id(td_tasks_process_at(trace->tasks, known_pid, ts));
    if (tid > 0 && tid <= INT32_MAX) {
        struct td_thread *thread = td_tasks_thread_at(trace->tasks, (int32_t)tid, ts);
        td_owners_claim(trace, thread, known_pid, TD_BY_MARKER, ts);
        author.itid = thread->itid;
    }
    return author;
}

#endif
