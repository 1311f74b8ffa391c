/* Finds samples whose period cannot be true. A counter that wraps or is misread gives one that
 * outweighs the rest of the profile, and lands on whatever function was running. One thread. */
#ifndef TD_PERF_PERIODS_H
#define TD_PERF_PERIODS_H

#include "codec/formats/perf/header.h"

enum {
    TD_PERF_OCTAVES = 63,
};

/* One event's periods, by their highest bit. */
struct td_perf_periods {
    struct td_perf_octave {
        uint64_t samples;
        double sum;
    } octaves[TD_PERF_OCTAVES];
};

/* `period` is not negative. */
static inline void td_perf_periods_add(struct td_perf_periods *periods, int64_t period)
{
    struct td_perf_octave *octave = &periods->octaves[63 - __builtin_clzll((uint64_t)period | 1)];
    octave->samples++;
    octave->sum += (double)period;
}

/* Counts the absurd ones in the trace's quality. */
void td_perf_periods_check(struct td_trace *trace, const struct td_perf_event *event,
                           const struct td_perf_periods *periods);

#endif
