/* Brings a device's clocks onto one timeline: the boot clock where a snapshot allows it,
 * otherwise times stay as recorded. */
#ifndef TD_CLOCK_H
#define TD_CLOCK_H

#include "base/bytes.h"

/* Numbered as the ftrace, ffrt and hidump plugins do. */
enum td_clock {
    TD_CLOCK_UNKNOWN,
    TD_CLOCK_BOOTTIME,
    TD_CLOCK_REALTIME,
    TD_CLOCK_REALTIME_COARSE,
    TD_CLOCK_MONOTONIC,
    TD_CLOCK_MONOTONIC_COARSE,
    TD_CLOCK_MONOTONIC_RAW,
    TD_CLOCK_COUNT,
};

/* Every clock read at one instant, in ns; 0 where it was not read. */
struct td_clocks {
    uint64_t snapshot[TD_CLOCK_COUNT];
};

/* Times are kept within 0..2^62 ns (146 years), so that no sum or difference of two overflows. */
#define TD_MAX_TIME ((INT64_C(1) << 62) - 1)

enum td_clock td_clock_from_plugin_id(int64_t id);
enum td_clock td_clock_from_linux_id(int64_t id);

/* From a configuration's "boot", "mono" and the like. */
enum td_clock td_clock_from_name(struct td_bytes name, enum td_clock otherwise);

/* Whether td_clocks_convert can move this clock's times to the boot clock. */
bool td_clocks_know(const struct td_clocks *clocks, enum td_clock clock);

static inline int64_t td_time_clamp(uint64_t ns)
{
    return ns > TD_MAX_TIME ? TD_MAX_TIME : (int64_t)ns;
}

int64_t td_clocks_convert(const struct td_clocks *clocks, enum td_clock clock, uint64_t ns);

/* Its two steps, for those who convert many times of one clock. */
int64_t td_clocks_offset(const struct td_clocks *clocks, enum td_clock clock);

static inline int64_t td_time_shift(uint64_t ns, int64_t offset)
{
    int64_t time = td_time_clamp(ns) + offset;
    return time < 0 ? 0 : td_time_clamp((uint64_t)time);
}

/* Nanoseconds from a timespec's two parts. */
static inline uint64_t td_nanoseconds(uint64_t seconds, uint64_t nanoseconds)
{
    uint64_t total = 0;
    if (__builtin_mul_overflow(seconds, 1000000000, &total) ||
        __builtin_add_overflow(total, nanoseconds, &total))
        return UINT64_MAX;
    return total;
}

#endif
