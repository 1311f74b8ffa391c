/* Table `cpu_speed`: each CPU's mean frequency while it was busy. Calls come in time order. */
#ifndef TD_SPEEDS_H
#define TD_SPEEDS_H

#include "codec/core/trace.h"

struct td_speeds *td_speeds_new(struct td_trace *trace);

void td_speeds_set_frequency(struct td_speeds *speeds, uint32_t cpu, int64_t ts, int64_t khz);

/* At each switch. A CPU is busy unless it is idle. */
void td_speeds_set_busy(struct td_speeds *speeds, uint32_t cpu, int64_t ts, bool is_busy);

/* `first_ts` and `last_ts` are those of all events. */
void td_speeds_finish(struct td_speeds *speeds, int64_t first_ts, int64_t last_ts);

#endif
