/* Threads and processes by the ids that a program states for itself, as in track events. Unlike the
 * evidence of owners.h, its word settles them at once. The decoding thread only. */
#ifndef TD_STATED_H
#define TD_STATED_H

#include "codec/core/tasks.h"

/* A tid that is known to be another process's, as in a sandbox, gives another thread. So does 0,
 * which is then not the idle thread. */
struct td_process *td_stated_process(struct td_tasks *tasks, int32_t pid, int64_t ts);
struct td_thread *td_stated_thread(struct td_tasks *tasks, int32_t pid, int32_t tid, int64_t ts);

/* For a tid that is known not to be the kernel's. */
struct td_thread *td_stated_sandboxed_thread(struct td_tasks *tasks, int32_t pid, int32_t tid,
                                             int64_t ts);

#endif
