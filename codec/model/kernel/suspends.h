/* When the device was suspended. The boot clock runs on meanwhile, but no thread runs or waits.
 * Calls come in time order. The decoding thread only. */
#ifndef TD_SUSPENDS_H
#define TD_SUSPENDS_H

#include "codec/core/trace.h"
#include "codec/model/kernel/event.h"

enum {
    TD_SUSPEND_STEPS = 3,
};

struct td_suspend {
    int64_t begin, end;
    int64_t before; /* the length of all earlier ones */
};

/* Starts as zeroes. */
struct td_suspends {
    TD_VEC(struct td_suspend) spans; /* in order, and apart */
    int64_t last_end;
    struct {
        bool is_open;
        int64_t begin;
    } steps[TD_SUSPEND_STEPS];
};

/* Takes a suspend_resume event. */
void td_suspends_apply(struct td_suspends *suspends, struct td_trace *trace,
                       const struct td_event *event);

/* Events were lost, so the next end may belong to another suspend than the last begin. */
void td_suspends_abandon(struct td_suspends *suspends);

/* How long the device had been suspended in all by `ts`. */
int64_t td_suspends_until(const struct td_suspends *suspends, int64_t ts);

/* How long it was awake between two times. */
static inline int64_t td_suspends_awake(const struct td_suspends *suspends, int64_t from,
                                        int64_t to)
{
    if (from >= suspends->last_end)
        return to - from;
    return to - from - (td_suspends_until(suspends, to) - td_suspends_until(suspends, from));
}

#endif
