/* From an FtraceEvent message to a td_event. Safe on any thread once the map is made. */
#ifndef TD_FTRACE_EVENT_H
#define TD_FTRACE_EVENT_H

#include "codec/core/scratch.h"
#include "codec/model/kernel/event.h"

/* Joins td_event_types to our message descriptors, by name. */
struct td_ftrace_map *td_ftrace_map_new(struct td_arena *arena);

/* Fills all of the event but its CPU. Its text is in the scratch arena. */
bool td_ftrace_event_unpack(const struct td_ftrace_map *map, struct td_scratch *scratch,
                            struct td_bytes message, struct td_event *event, struct td_error *err);

#endif
