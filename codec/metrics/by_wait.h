/* Tables `wait_split` and `wait_cause`: what slices, frames and start-ups spent their time on.
 *
 * Threads are named only at the end, when each has its last name and process.
 * The decoding thread only. */
#ifndef TD_BY_WAIT_H
#define TD_BY_WAIT_H

#include "codec/core/tasks.h"
#include "codec/metrics/wait_kinds.h"

struct td_waker {
    uint32_t thread; /* its index, for the kinds that have one; else 0 */
    uint16_t slice;  /* from by_slice.h; 0 if there is none */
    uint16_t kind;   /* enum td_waker_kind */
};

struct td_wait {
    struct td_waker waker, origin;
    int64_t dur;
};

/* Some spans of time. Zero-initialised it is empty. */
struct td_split {
    int64_t dur, parts[TD_PART_NOT_RECORDED];
    TD_VEC(struct td_wait) waits; /* the sleeping and blocked parts, by what ended them */
};

static inline void td_split_clear(struct td_split *split)
{
    split->dur = 0;
    memset(split->parts, 0, sizeof split->parts);
    split->waits.count = 0;
}

/* Each of these takes one of its subject. A slice that is not added counts as not recorded. */
void td_by_wait_add_slice(struct td_trace *trace, uint16_t slice, const struct td_thread *thread,
                          const struct td_split *split);
void td_by_wait_add_frame(struct td_trace *trace, const struct td_process *process,
                          const struct td_split *split);
/* `phase` is NULL for the whole. */
void td_by_wait_add_startup(struct td_trace *trace, const struct td_process *process,
                            struct td_bytes bundle, const char *phase,
                            const struct td_split *split);

/* After a stream of scheduler events. `marks_interrupts` if it tells them from threads. */
void td_by_wait_note_scheduler(struct td_trace *trace, uint64_t switches, bool marks_interrupts);

/* Writes the tables. Once, after td_by_task_report. */
void td_by_wait_write(struct td_trace *trace);

#endif
