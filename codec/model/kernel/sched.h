/* The scheduler: tables sched_slice, thread_state and wakeup. It feeds the threads' turns. Calls
 * come in time order. */
#ifndef TD_SCHED_H
#define TD_SCHED_H

#include "codec/core/tasks.h"
#include "codec/model/kernel/irq.h"
#include "codec/model/turns.h"

struct td_sched *td_sched_new(struct td_trace *trace, struct td_turns *turns,
                              const struct td_irqs *irqs);

/* The thread that the CPU's last switch put there. NULL before the first, and after a loss. */
const struct td_thread *td_sched_running(const struct td_sched *sched, uint32_t cpu);

/* `prev` is NULL where the event omits it and td_sched_running does not know it. So is `waker`. */
void td_sched_switch(struct td_sched *sched, const struct td_event *event, struct td_thread *prev,
                     struct td_thread *next);

/* A survey's td_sched_switch: it follows only who is on which CPU, to tell which threads end. */
void td_sched_survey_switch(struct td_sched *sched, const struct td_event *event,
                            struct td_thread *prev, const struct td_thread *next);

void td_sched_wakeup(struct td_sched *sched, const struct td_event *event,
                     const struct td_thread *waker, const struct td_thread *woken);

/* Says why the thread's latest sleep happened. `owner` is NULL for a thread that we have not seen.
 * `function` must outlive `sched`. */
void td_sched_blocked(struct td_sched *sched, const struct td_thread *owner, bool io_wait,
                      struct td_bytes function);

void td_sched_suspend(struct td_sched *sched, const struct td_event *event);

/* Events were lost on the event's CPU, so we don't know how long its thread ran. */
void td_sched_loss(struct td_sched *sched, const struct td_event *event);

/* Writes what is still open. */
void td_sched_finish(struct td_sched *sched);

#endif
