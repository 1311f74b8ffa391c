/* Table `counter`: values that hold until the next sample on their track. Calls come in time
 * order. A track is a kind, a name, and a CPU or a process. A clock is one track: on Linux its CPU
 * is only the one that set it. */
#ifndef TD_COUNTERS_H
#define TD_COUNTERS_H

#include "codec/core/tasks.h"

/* Stored as these numbers; the view has the names in the same order. */
enum td_counter_kind {
    TD_COUNTER_CPU = 1,
    TD_COUNTER_CLOCK_RATE,
    TD_COUNTER_CLOCK_STATE,
    TD_COUNTER_MARKER,
    TD_COUNTER_MEMORY,
};

struct td_counter_track {
    enum td_counter_kind kind;
    struct td_bytes name;
    const struct td_process *process; /* for TD_COUNTER_MARKER and TD_COUNTER_MEMORY */
    int64_t cpu;                      /* for the other kinds; a clock may have TD_NULL */
    uint32_t instance;                /* below 2^29; keeps tracks apart that agree in all else */
    bool has_no_metrics;
};

struct td_counters *td_counters_new(struct td_trace *trace);
void td_counters_set(struct td_counters *counters, struct td_counter_track track, int64_t ts,
                     int64_t value);

/* The same for a value that is no int64_t; td_decimal_value must accept it. */
void td_counters_set_decimal(struct td_counters *counters, struct td_counter_track track,
                             int64_t ts, struct td_bytes decimal);

/* Writes each track's last sample. */
void td_counters_finish(struct td_counters *counters);

#endif
