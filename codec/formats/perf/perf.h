/* perf.data, as a file of its own or as a section of an .htrace. */
#ifndef TD_PERF_H
#define TD_PERF_H

#include "codec/core/trace.h"

bool td_perf_recognise(struct td_bytes file);

/* Fills the perf_* tables; at most once per trace. Offsets inside `file` count from its start. */
bool td_perf_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
