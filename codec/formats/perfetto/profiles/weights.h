/* Gives each sample its period, writes the samples, and hands their sums to the stack model and
 * the metrics. The decoding thread only. */
#ifndef TD_PERFETTO_WEIGHTS_H
#define TD_PERFETTO_WEIGHTS_H

#include "codec/formats/perfetto/profiles/timebase.h"

/* The samples of one sequence. */
struct td_sampler {
    struct td_timebase timebase;
    bool may_lack_samples; /* between two of a CPU that the trace has */
    bool lacks_periods;    /* of other samples than a CPU's first */
};

struct td_taken_sample {
    struct td_sampler *sampler;
    size_t position; /* in the file, among the samples */
    int64_t ts, callchain_id;
    int64_t count;  /* the CPU's running total, or TD_NULL */
    int64_t period; /* filled in here */
    uint32_t cpu;
    int32_t pid, tid;
    bool is_out_of_scope; /* it only shows where the next sample's period begins */
};

typedef TD_VEC(struct td_taken_sample) td_taken_samples;

bool td_taken_samples_write(struct td_trace *trace, td_taken_samples *samples,
                            struct td_error *err);

#endif
