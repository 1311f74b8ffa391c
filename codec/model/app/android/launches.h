/* Android's start-ups, from the markers of system_server and of the application.
 * The decoding thread only. */
#ifndef TD_LAUNCHES_H
#define TD_LAUNCHES_H

#include "codec/model/turns.h"

struct td_launches *td_launches_new(struct td_trace *trace, struct td_turns *turns);

/* These take every marker of their kind that has just begun. */
void td_launches_begin(struct td_launches *launches, struct td_slice *slice);
void td_launches_begin_async(struct td_launches *launches, struct td_slice *slice,
                             const struct td_thread *writer);
void td_launches_instant(struct td_launches *launches, const struct td_slice *slice);

/* Writes the start-ups of all streams. Once, when processes have their last names. */
void td_launches_write(struct td_trace *trace);

#endif
