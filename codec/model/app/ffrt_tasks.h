/* Table `ffrt_state`: what each task of the FFRT runtime was doing, on whichever thread.
 *
 * The runtime wraps each run of a task in a slice, "H:FFRT<label>|<id>". It reports the other
 * changes in notices: async ends that have no begin, with the task's id as their cookie. */
#ifndef TD_FFRT_TASKS_H
#define TD_FFRT_TASKS_H

#include "codec/model/slices.h"

struct td_ffrt_tasks *td_ffrt_tasks_new(struct td_trace *trace, struct td_slices *slices);

/* Takes every slice that has just begun, and returns whether it is a task's run. If so, `slice` is
 * no longer good. `process` is the writer's, and may be NULL. */
bool td_ffrt_tasks_begin(struct td_ffrt_tasks *tasks, struct td_slice *slice,
                         const struct td_process *process);

/* Takes every async begin, whose end is then no notice, whatever its name. */
void td_ffrt_tasks_begin_async(struct td_ffrt_tasks *tasks, const struct td_slice *slice);

/* Takes every async end, as a slice on the thread that wrote it. Returns whether it is a notice. */
bool td_ffrt_tasks_end_async(struct td_ffrt_tasks *tasks, const struct td_slice *end,
                             const struct td_process *process);

/* Writes the states that have not ended. */
void td_ffrt_tasks_finish(struct td_ffrt_tasks *tasks);

#endif
