/* The slice_* metrics: sums by a slice's stable name. The decoding thread only. */
#ifndef TD_BY_SLICE_H
#define TD_BY_SLICE_H

#include "codec/core/trace.h"

enum {
    TD_MAX_SLICE_NAMES = 20000, /* slices of further names count under [other] */
};

/* One slice that ended. `name` is the recorded one. */
void td_by_slice_add(struct td_trace *trace, struct td_bytes name, int64_t dur, int64_t self_dur);

/* Adds the metrics. Once. */
void td_by_slice_report(struct td_trace *trace);

#endif
