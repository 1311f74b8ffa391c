/* Says why a trace that loads has no event. One thread. */
#ifndef TD_NO_EVENTS_H
#define TD_NO_EVENTS_H

#include "codec/core/trace.h"

/* For a format that knows the reason, in case the trace ends up with no event. */
void td_no_events_suggest(struct td_trace *trace, const char *reason);

/* After the last event: if there was none, puts the reason in the summary and in the tally. */
void td_no_events_explain(struct td_trace *trace);

#endif
