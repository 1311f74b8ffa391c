#include "codec/model/kernel/suspends.h"

#include "codec/core/bisect.h"

#include <glib.h>

/* The steps of suspend_resume in which the time passes. The boot clock catches up only when
 * timekeeping resumes: in syscore_resume, or after suspend-to-idle in timekeeping_freeze, which
 * lies inside machine_suspend. A clock that never stops shows it in machine_suspend. */
static const char *const step_names[TD_SUSPEND_STEPS] = {"machine_suspend", "syscore_resume",
                                                         "timekeeping_freeze"};

static void add_span(struct td_suspends *suspends, struct td_heap *heap, int64_t begin, int64_t end)
{
    while (suspends->spans.count && suspends->spans.items[suspends->spans.count - 1].end >= begin) {
        suspends->spans.count--;
        begin = MIN(begin, suspends->spans.items[suspends->spans.count].begin);
    }
    int64_t before = td_suspends_until(suspends, begin);
    TD_VEC_PUSH(heap, &suspends->spans) = (struct td_suspend){begin, end, before};
    suspends->last_end = end;
}

void td_suspends_apply(struct td_suspends *suspends, struct td_trace *trace,
                       const struct td_event *event)
{
    td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "suspend_resume", 1); /* it gets no row */
    for (size_t i = 0; i < TD_SUSPEND_STEPS; i++) {
        if (!td_bytes_is(event->suspend.action, step_names[i]))
            continue;
        bool begins = event->suspend.begins;
        if (begins == suspends->steps[i].is_open)
            td_trace_count(trace, TD_Q_UNMATCHED_SLICES, "suspend_resume", 1);
        else if (!begins)
            add_span(suspends, trace->heap, suspends->steps[i].begin, event->ts);
        suspends->steps[i].is_open = begins;
        suspends->steps[i].begin = event->ts;
    }
}

void td_suspends_abandon(struct td_suspends *suspends)
{
    for (size_t i = 0; i < TD_SUSPEND_STEPS; i++)
        suspends->steps[i].is_open = false;
}

int64_t td_suspends_until(const struct td_suspends *suspends, int64_t ts)
{
    size_t later = TD_BISECT(i, suspends->spans.count, suspends->spans.items[i].begin <= ts);
    if (!later)
        return 0;
    const struct td_suspend *span = &suspends->spans.items[later - 1];
    return span->before + (MIN(ts, span->end) - span->begin);
}
