/* The feature sections that describe a recording, and tables perf_header, perf_meta_info and
 * perf_report. One thread. */
#ifndef TD_PERF_FEATURES_H
#define TD_PERF_FEATURES_H

#include "codec/formats/perf/header.h"

/* Names the header's events and writes every table about the recording as a whole. */
bool td_perf_features_read(struct td_trace *trace, struct td_perf_header *header,
                           struct td_error *err);

#endif
