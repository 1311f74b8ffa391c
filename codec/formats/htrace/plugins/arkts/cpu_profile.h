/* An ArkTS CPU profile: writes its samples and stacks, and adds them to the trace's roll-ups.
 * The decoding thread only. */
#ifndef TD_CPU_PROFILE_H
#define TD_CPU_PROFILE_H

#include "codec/core/trace.h"

/* `reply` is the inspector's answer to Profiler.stop. `pid` is 0 if unknown. */
bool td_cpu_profile_decode(struct td_trace *trace, int32_t pid, struct td_bytes reply,
                           struct td_error *err);

#endif
