/* Async events with a plain `id`. The format lets another process end such a slice, but programs
 * that count their ids each from 0 use the same ones at once. So an end is its own process's if
 * that has the id open, and another's only if just one has. Calls come in time order. One thread.
 */
#ifndef TD_TRACE_EVENT_PLAIN_IDS_H
#define TD_TRACE_EVENT_PLAIN_IDS_H

#include "base/map.h"
#include "codec/model/tracks.h"

struct td_map td_plain_ids_make(struct td_heap *heap);

/* Makes the event's id local to the process whose slice it is. */
void td_plain_ids_place(struct td_map *open, struct td_phase_event *event);

#endif
