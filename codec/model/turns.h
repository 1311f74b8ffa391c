/* Each thread's latest turns on a CPU and the waits between them, so that a span of its time can be
 * split by state once the span is known. What it was not told, or has forgotten, is "not recorded".
 *
 * One set for each stream of events. Calls that add to it come in time order.
 * The decoding thread only. */
#ifndef TD_TURNS_H
#define TD_TURNS_H

#include "codec/metrics/by_wait.h"
#include "codec/model/slices.h"

/* Some of a thread's time, to be split later. */
struct td_span {
    const struct td_thread *thread; /* NULL if there is no such span */
    int64_t ts, end_ts;             /* the end may be TD_NULL */
    int64_t gpu_wait;               /* how long before the end the thread had finished */
};

/* It also splits each of the stream's slices as that ends. */
struct td_turns *td_turns_new(struct td_trace *trace, struct td_slices *slices);

/* The thread leaves its CPU. */
void td_turns_leave(struct td_turns *turns, const struct td_thread *thread, int64_t ts);

/* It runs again. Until `woken` it was in `part`, and from then on it waited for a CPU. */
void td_turns_resume(struct td_turns *turns, const struct td_thread *thread, enum td_wait_part part,
                     int64_t woken, int64_t ts);

/* Its last wait turns out to have been for I/O. */
void td_turns_flag_io(struct td_turns *turns, const struct td_thread *thread);

/* What ends its sleep. `interrupt` may be empty. */
void td_turns_wake(struct td_turns *turns, const struct td_thread *thread,
                   const struct td_thread *waker, int64_t ts);
void td_turns_wake_by_interrupt(struct td_turns *turns, const struct td_thread *thread,
                                struct td_bytes interrupt);

/* A binder server replies at `ts` to a call that it took at `from`. The result is for the caller,
 * once that has the reply. */
struct td_wait td_turns_reply(struct td_turns *turns, const struct td_thread *server, int64_t from,
                              int64_t ts);
void td_turns_take_reply(struct td_turns *turns, const struct td_thread *caller,
                         const struct td_wait *reply, int64_t sent_ts);

/* The thread left its CPU at some unknown time. */
void td_turns_lose(struct td_turns *turns, const struct td_thread *thread);

/* Events were lost before `ts`, so any thread that is waiting may have run. */
void td_turns_note_loss(struct td_turns *turns, int64_t ts);

/* The device was suspended until `ts`. */
void td_turns_note_suspend(struct td_turns *turns, int64_t ts);

/* Spans of this thread will be asked for long after they end, and without an open slice. */
void td_turns_keep(struct td_turns *turns, const struct td_thread *thread);

/* Adds the thread's time from `from` to `to` to `split`. The thread must have been seen running at
 * `to` or later. */
void td_turns_split(struct td_turns *turns, const struct td_thread *thread, int64_t from,
                    int64_t to, struct td_split *split);

/* Adds the span to `split`, but from `from` on, which may be before its start. It must have an end.
 */
void td_span_split(struct td_turns *turns, struct td_span span, int64_t from,
                   struct td_split *split);

#endif
