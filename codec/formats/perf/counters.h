/* The counter values that a sample carries for its group, and table perf_counter. One thread. */
#ifndef TD_PERF_COUNTERS_H
#define TD_PERF_COUNTERS_H

#include "codec/formats/perf/sample.h"
#include "codec/formats/perf/weights.h"

struct td_perf_counters {
    struct td_trace *trace;
    const struct td_perf_header *header;
    struct td_perf_weights *weights;
    struct td_map totals; /* the last value of each counter */
};

struct td_perf_counters td_perf_counters_make(struct td_trace *trace,
                                              const struct td_perf_header *header,
                                              struct td_perf_weights *weights);

/* Writes the values and weighs each increase. Returns whether that has dealt with the sample's own
 * event too: Linux perf counts its increase, and the other recorders its period. */
bool td_perf_counters_add(struct td_perf_counters *counters, const struct td_perf_sample *sample,
                          const struct td_perf_site *site);

#endif
