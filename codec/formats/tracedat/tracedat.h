/* trace-cmd's trace.dat, versions 6 and 7: the kernel's pages, with the formats to read them by. */
#ifndef TD_TRACEDAT_H
#define TD_TRACEDAT_H

#include "codec/core/trace.h"

bool td_tracedat_recognise(struct td_bytes file);
bool td_tracedat_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
