/* System calls, as slices on their thread and as the syscall_* metrics. Calls come in time order.
 *
 * Numbers differ by architecture, and between 32-bit and 64-bit programs on one kernel. No event
 * says which it means, so a call has a name only if the kernel gave it one. */
#ifndef TD_SYSCALLS_H
#define TD_SYSCALLS_H

#include "codec/model/kernel/event.h"
#include "codec/model/slices.h"

struct td_syscalls *td_syscalls_new(struct td_trace *trace, struct td_slices *slices);

void td_syscalls_enter(struct td_syscalls *syscalls, const struct td_event *event,
                       const struct td_thread *thread);
void td_syscalls_exit(struct td_syscalls *syscalls, const struct td_event *event,
                      const struct td_thread *thread);

/* Gives up on the thread's open call, because its exit may have been lost. */
void td_syscalls_abandon(struct td_syscalls *syscalls, const struct td_thread *thread);

/* Writes what is still open, and adds the metrics. */
void td_syscalls_finish(struct td_syscalls *syscalls);

#endif
