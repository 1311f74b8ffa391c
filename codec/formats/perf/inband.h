/* The parts of the header that arrive as records: all of them in pipe mode, and simpleperf's
 * tracing data and late event ids. One thread. */
#ifndef TD_PERF_INBAND_H
#define TD_PERF_INBAND_H

#include "codec/formats/perf/header.h"

/* Completes the header, so that it reads the same however the file was written. Where a file can
 * have such records, this takes a pass over it: they need not come before the samples. */
bool td_perf_inband_read(struct td_trace *trace, struct td_perf_header *header,
                         struct td_error *err);

#endif
