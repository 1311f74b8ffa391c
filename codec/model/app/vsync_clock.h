/* Where the monotonic times in vsync markers lie on the trace's clock.
 *
 * A thread receives a vsync soon after its time, so the least `ts - now` is the offset between the
 * clocks, plus a wake-up's delay. The offset grows whenever the device sleeps, so each stretch
 * between sleeps has its own. */
#ifndef TD_VSYNC_CLOCK_H
#define TD_VSYNC_CLOCK_H

#include "codec/core/trace.h"

enum td_offset_basis {
    TD_OFFSET_UNKNOWN,
    TD_OFFSET_AT_MOST, /* from too few vsyncs: it can prove a frame late, but not on time */
    TD_OFFSET_ESTIMATED,
    TD_OFFSET_RECORDED,
};

struct td_clock_offset {
    enum td_offset_basis basis;
    int64_t ns; /* to add to a monotonic time */
};

/* `clock` is that of the markers' events. */
struct td_vsync_clock *td_vsync_clock_new(struct td_trace *trace, enum td_clock clock);

/* In time order. Returns the vsync's index. */
size_t td_vsync_clock_add(struct td_vsync_clock *clock, int64_t ts, int64_t now);
void td_vsync_clock_mark_composed(struct td_vsync_clock *clock, size_t index);

/* Once, after the last vsync and before the first question. */
void td_vsync_clock_solve(struct td_vsync_clock *clock);

/* For a frame that this vsync began, and that lasted `dur`, which may be TD_NULL. */
struct td_clock_offset td_vsync_clock_offset(const struct td_vsync_clock *clock, size_t index,
                                             int64_t dur);

#endif
