/* The output of `ps` that systrace and atrace put beside a trace, under "PROCESS DUMP". */
#ifndef TD_LISTING_H
#define TD_LISTING_H

#include "codec/core/trace.h"

/* Gives threads their processes, and processes their names, by any such listing in `text`. Call it
 * after the events: only threads that they mention are added. */
void td_text_listing_read(struct td_trace *trace, struct td_bytes text);

#endif
