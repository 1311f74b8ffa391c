/* The event that triggered a sequence's samples: its names, its row, and what each sample weighs.
 * Names live on the trace's arena. The decoding thread only. */
#ifndef TD_PERFETTO_TIMEBASE_H
#define TD_PERFETTO_TIMEBASE_H

#include "codec/model/stacks/samples.h"

#include <perfetto_profiles.pb-c.h>

struct td_timebase {
    struct td_sampled_event_row row;
    bool is_time;
    int64_t fixed_period; /* TD_NULL if the kernel varies it, or nothing states it */
};

/* `stated` is NULL if the trace does not say what was sampled. `uses` counts names and canonical
 * names, for td_unique_event_name. */
struct td_timebase td_timebase_make(struct td_trace *trace, const Profiles__Timebase *stated,
                                    struct td_dict uses[2]);

#endif
