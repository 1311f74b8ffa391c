/* The slice_* metrics: sums by a slice's stable name. The decoding thread only. */
#ifndef TD_BY_SLICE_H
#define TD_BY_SLICE_H

#include "codec/core/trace.h"

enum {
    TD_MAX_SLICE_NAMES = 20000, /* slices of further names count under [other] */
};

/* The number of a recorded name's stable name. They count from 1 to td_by_slice_count(). */
uint16_t td_by_slice_number(struct td_trace *trace, struct td_bytes name);
size_t td_by_slice_count(const struct td_trace *trace);

/* One slice that ended. `name` is the recorded one; returns its number. */
uint16_t td_by_slice_add(struct td_trace *trace, struct td_bytes name, int64_t dur,
                         int64_t self_dur);

struct td_slice_total {
    struct td_bytes name; /* the stable one, which lasts as long as the trace */
    uint64_t count;
    double dur;
};

struct td_slice_total td_by_slice_total(const struct td_trace *trace, uint16_t number);

/* Adds the metrics. Once. */
void td_by_slice_report(struct td_trace *trace);

#endif
