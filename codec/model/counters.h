/* Table `counter`: values that hold until the next sample on their track. Calls come in time
 * order. A track is a kind, a name, and a CPU or a process. */
#ifndef TD_COUNTERS_H
#define TD_COUNTERS_H

#include "codec/core/tasks.h"

/* Stored as these numbers; the view has the names in the same order. */
enum td_counter_kind {
    TD_COUNTER_CPU = 1,
    TD_COUNTER_CLOCK_RATE,
    TD_COUNTER_CLOCK_STATE,
    TD_COUNTER_MARKER,
};

struct td_counter_track {
    enum td_counter_kind kind;
    struct td_bytes name;
    int64_t cpu;                      /* for TD_COUNTER_CPU */
    const struct td_process *process; /* for TD_COUNTER_MARKER */
};

struct td_counters *td_counters_new(struct td_trace *trace);
void td_counters_set(struct td_counters *counters, struct td_counter_track track, int64_t ts,
                     int64_t value);

/* Writes each track's last sample. */
void td_counters_finish(struct td_counters *counters);

#endif
