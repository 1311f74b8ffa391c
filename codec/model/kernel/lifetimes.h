/* Births, renames and deaths of threads, from the kernel's task events, in time order. */
#ifndef TD_LIFETIMES_H
#define TD_LIFETIMES_H

#include "codec/core/owners.h"
#include "codec/model/kernel/event.h"

/* Takes TD_EV_NEW_TASK, TD_EV_FORK, TD_EV_RENAME, TD_EV_EXIT and TD_EV_FREE. */
void td_lifetimes_apply(struct td_trace *trace, const struct td_event *event,
                        struct td_thread *emitter);

#endif
