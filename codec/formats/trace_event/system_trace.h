/* The member `systemTraceEvents`: a text trace as one JSON string. The decoding thread only. */
#ifndef TD_TRACE_EVENT_SYSTEM_TRACE_H
#define TD_TRACE_EVENT_SYSTEM_TRACE_H

#include "codec/core/trace.h"

/* `string` starts with its quote. If it is cut off, its whole lines are read. */
bool td_system_trace_decode(struct td_trace *trace, struct td_bytes string, struct td_error *err);

#endif
