/* Binder calls, as slices on the threads of both sides. Calls come in time order. */
#ifndef TD_BINDER_H
#define TD_BINDER_H

#include "codec/model/kernel/event.h"
#include "codec/model/turns.h"

struct td_binder *td_binder_new(struct td_trace *trace, struct td_slices *slices,
                                struct td_turns *turns);

void td_binder_send(struct td_binder *binder, const struct td_event *event,
                    const struct td_thread *thread);
void td_binder_receive(struct td_binder *binder, const struct td_event *event,
                       const struct td_thread *thread);

#endif
