/* The metrics of threads and processes. They are summed by task, and named only at the end, when
 * each task has its last name. A process may be NULL, for unknown. The decoding thread only. */
#ifndef TD_BY_TASK_H
#define TD_BY_TASK_H

#include "codec/core/tasks.h"

/* In the order of their families in metrics.h. */
enum td_time_kind {
    TD_TIME_CPU,
    TD_TIME_RUNNABLE,
    TD_TIME_BLOCKED,
    TD_TIME_KINDS,
};

enum td_gauge_kind {
    TD_GAUGE_RSS,
    TD_GAUGE_PSS,
    TD_GAUGE_COUNTER,
};

void td_by_task_add_time(struct td_trace *trace, const struct td_thread *thread,
                         enum td_time_kind kind, int64_t dur);

/* The trace cannot show all time of this kind, so a thread without any gets no metric, not 0. */
void td_by_task_note_gap(struct td_trace *trace, enum td_time_kind kind);

/* `dur` and `jank` are TD_NULL if unknown. */
void td_by_task_add_frame(struct td_trace *trace, const struct td_process *process, int64_t dur,
                          int64_t jank);

/* Where the system says it: whether a frame missed the screen in time, by whoever's fault. */
void td_by_task_add_outcome(struct td_trace *trace, const struct td_process *process,
                            bool is_missed);

/* TD_NULL is no reading. */
void td_by_task_add_memory(struct td_trace *trace, const struct td_process *process,
                           enum td_gauge_kind kind, int64_t ts, int64_t kb);

/* A new value that holds until it is set again. It never moves; `name` must outlive decoding. */
struct td_gauge *td_gauge_new(struct td_trace *trace, const struct td_process *process,
                              enum td_gauge_kind kind, struct td_bytes name);
void td_gauge_set(struct td_gauge *gauge, int64_t ts, double value);

/* Adds the metrics. Once. */
void td_by_task_report(struct td_trace *trace);

/* After that: names as metrics have them. They may borrow from the arena. */
struct td_bytes td_by_task_process_name(const struct td_trace *trace, struct td_arena *arena,
                                        const struct td_process *process);
struct td_bytes td_by_task_thread_name(struct td_arena *arena, const struct td_thread *thread);

#endif
