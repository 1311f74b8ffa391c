/* Tables cpu_usage and cpu_core_usage: polls of /proc/stat. The decoding thread only. */
#ifndef TD_CPU_USAGE_H
#define TD_CPU_USAGE_H

#include "codec/core/trace.h"

#define TD_CPU_USAGE_COLUMNS(X)  \
    X(I64, ts)                   \
    X(I64, interval_ns)          \
    X(F64, load)                 \
    X(I64, cpu_time_ms)          \
    X(I64, capacity_ms)          \
    X(I32, process_count)        \
    X(I64, ipid)                 \
    X(F64, process_load)         \
    X(I64, process_cpu_time_ms)  \
    X(F64, reported_load)        \
    X(F64, reported_user_load)   \
    X(F64, reported_system_load) \
    X(I64, monotonic_ts)

#define TD_CPU_CORE_USAGE_COLUMNS(X) \
    X(I64, ts)                       \
    X(I16, cpu)                      \
    X(F64, load)                     \
    X(I64, cpu_time_ms)              \
    X(I64, capacity_ms)              \
    X(I32, frequency_khz)            \
    X(I32, min_frequency_khz)        \
    X(I32, max_frequency_khz)        \
    X(BOOL, is_little)

struct td_cpu_usage {
    TD_CPU_USAGE_COLUMNS(TD_CELL)
};

struct td_cpu_core_usage {
    TD_CPU_CORE_USAGE_COLUMNS(TD_CELL)
};

void td_cpu_usage_add(struct td_trace *trace, const struct td_cpu_usage *row);
void td_cpu_usage_add_core(struct td_trace *trace, const struct td_cpu_core_usage *row);

#endif
