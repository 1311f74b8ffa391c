/* Trace Event JSON, as Chromium, Node.js, clang and our own timeline export write it. */
#ifndef TD_TRACE_EVENT_H
#define TD_TRACE_EVENT_H

#include "codec/core/trace.h"
#include "codec/formats/trace_event/document.h" /* td_trace_event_recognise */

bool td_trace_event_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
