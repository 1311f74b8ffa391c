/* Turns events into threads, slices and counters. The decoding thread only, but where it says. */
#ifndef TD_TRACE_EVENT_MEANING_H
#define TD_TRACE_EVENT_MEANING_H

#include "codec/formats/trace_event/event.h"

struct td_json_meaning *td_json_meaning_new(struct td_trace *trace);

/* For metadata events, in the order of the file and before all others. */
void td_json_meaning_describe(struct td_json_meaning *meaning, const struct td_json_event *event);

/* Whether one of the others is to be applied; if not, it is counted. Safe on any thread. */
bool td_json_meaning_accepts(const struct td_json_meaning *meaning,
                             const struct td_json_event *event, struct td_scratch *scratch);

/* In time order. */
bool td_json_meaning_apply(struct td_json_meaning *meaning, const struct td_json_event *event,
                           struct td_error *err);

bool td_json_meaning_finish(struct td_json_meaning *meaning, struct td_error *err);

#endif
