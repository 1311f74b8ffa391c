#include "codec/core/clock.h"

static const struct {
    const char *name;
    int64_t linux_id;
} known[TD_CLOCK_COUNT] = {
    [TD_CLOCK_BOOTTIME] = {"boot", 7},
    [TD_CLOCK_REALTIME] = {"realtime", 0},
    [TD_CLOCK_REALTIME_COARSE] = {"realtime_coarse", 5},
    [TD_CLOCK_MONOTONIC] = {"mono", 1},
    [TD_CLOCK_MONOTONIC_COARSE] = {"mono_coarse", 6},
    [TD_CLOCK_MONOTONIC_RAW] = {"mono_raw", 4},
};

enum td_clock td_clock_from_plugin_id(int64_t id)
{
    return id > 0 && id < TD_CLOCK_COUNT ? (enum td_clock)id : TD_CLOCK_UNKNOWN;
}

enum td_clock td_clock_from_linux_id(int64_t id)
{
    for (enum td_clock clock = TD_CLOCK_BOOTTIME; clock < TD_CLOCK_COUNT; clock++)
        if (known[clock].linux_id == id)
            return clock;
    return TD_CLOCK_UNKNOWN;
}

enum td_clock td_clock_from_name(struct td_bytes name, enum td_clock otherwise)
{
    for (enum td_clock clock = TD_CLOCK_BOOTTIME; clock < TD_CLOCK_COUNT; clock++)
        if (td_bytes_is(name, known[clock].name))
            return clock;
    return otherwise;
}

bool td_clocks_know(const struct td_clocks *clocks, enum td_clock clock)
{
    return clock == TD_CLOCK_BOOTTIME ||
           (clocks->snapshot[clock] && clocks->snapshot[TD_CLOCK_BOOTTIME]);
}

int64_t td_clocks_offset(const struct td_clocks *clocks, enum td_clock clock)
{
    if (!td_clocks_know(clocks, clock))
        return 0;
    return td_time_clamp(clocks->snapshot[TD_CLOCK_BOOTTIME]) -
           td_time_clamp(clocks->snapshot[clock]);
}

int64_t td_clocks_convert(const struct td_clocks *clocks, enum td_clock clock, uint64_t ns)
{
    return td_time_shift(ns, td_clocks_offset(clocks, clock));
}
