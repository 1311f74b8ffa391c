/* The kernel's running counts of each process's memory (rss_stat), as counters of kind `memory`.
 *
 * An event is about an address space, which need not be its emitter's: reclaiming, forking and
 * exiting change another's. So a space is known by the last process that called it its own, and
 * what cannot be traced to one is counted and left out. Calls come in time order. */
#ifndef TD_RESIDENT_H
#define TD_RESIDENT_H

#include "codec/model/counters.h"
#include "codec/model/kernel/event.h"

struct td_resident *td_resident_new(struct td_trace *trace, struct td_counters *counters);

/* Takes the events of lifetimes.h, after it. */
void td_resident_note_task(struct td_resident *resident, const struct td_event *event,
                           const struct td_thread *emitter);

void td_resident_apply(struct td_resident *resident, const struct td_event *event,
                       struct td_thread *emitter);

#endif
