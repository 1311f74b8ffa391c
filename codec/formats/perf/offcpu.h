/* The time that threads spend off the CPU under `hiperf record --offcpu` and
 * `simpleperf record --trace-offcpu`, and table perf_off_cpu.
 *
 * Lives on the trace's heap. One thread. */
#ifndef TD_PERF_OFFCPU_H
#define TD_PERF_OFFCPU_H

#include "codec/formats/perf/weights.h"

struct td_perf_off_cpu {
    struct td_trace *trace;
    struct td_perf_weights *weights;
    bool enabled;
    /* The CPUs' buffers are written in turn, so a thread's next sample can lie anywhere. */
    TD_VEC(struct td_perf_sighting) sightings;
    TD_VEC(struct td_perf_wait) waits;
};

struct td_perf_off_cpu td_perf_off_cpu_make(struct td_trace *trace,
                                            struct td_perf_weights *weights);

/* Takes every sample. */
void td_perf_off_cpu_add(struct td_perf_off_cpu *off_cpu, const struct td_perf_sample *sample,
                         const struct td_perf_site *site);

/* Takes a SWITCH or SWITCH_CPU_WIDE record. False if it has no use for such records. */
bool td_perf_off_cpu_switch(struct td_perf_off_cpu *off_cpu, const struct td_perf_record *record);

/* Writes the waits, and weighs those that ended, in ns. Once, after the last sample. */
bool td_perf_off_cpu_write(struct td_perf_off_cpu *off_cpu, struct td_error *err);

#endif
