/* Trace Event JSON, as Chromium, Node.js, clang and our own timeline export write it. */
#ifndef TD_TRACE_EVENT_H
#define TD_TRACE_EVENT_H

#include "codec/core/trace.h"

bool td_trace_event_recognise(struct td_bytes file);
bool td_trace_event_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
