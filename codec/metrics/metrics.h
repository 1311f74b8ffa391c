/* The numbers that runs are compared by: table `metric` for the weightiest, and `metric_overflow`
 * for the rest. docs/tables/metrics.md defines each family.
 *
 * Adding one costs a look-up by name, so what comes per event is first summed elsewhere (by_task.h,
 * by_slice.h). Names are copied. The decoding thread only. */
#ifndef TD_METRICS_H
#define TD_METRICS_H

#include "codec/core/trace.h"

enum {
    TD_MAX_METRICS = 500,     /* in table `metric` */
    TD_MAX_METRIC_PART = 900, /* bytes of each part of a name; two must fit in an index entry */
};

enum td_family {
    TD_M_CPU_TIME,
    TD_M_RUNNABLE_TIME,
    TD_M_BLOCKED_TIME,
    TD_M_THREAD_CPU_TIME,
    TD_M_THREAD_RUNNABLE_TIME,
    TD_M_THREAD_BLOCKED_TIME,
    TD_M_PERIOD_NS,
    TD_M_PERIOD_COUNT,
    TD_M_SLICE_SUM,
    TD_M_SLICE_SELF,
    TD_M_SLICE_COUNT,
    TD_M_SLICE_MAX,
    TD_M_SLICE_P50,
    TD_M_SLICE_P90,
    TD_M_SLICE_P99,
    TD_M_SYSCALL_TIME,
    TD_M_SYSCALL_COUNT,
    TD_M_DISK_REQUESTS,
    TD_M_DISK_BYTES,
    TD_M_DISK_LATENCY_MAX,
    TD_M_DISK_LATENCY_P50,
    TD_M_DISK_LATENCY_P90,
    TD_M_DISK_LATENCY_P99,
    TD_M_FRAME_COUNT,
    TD_M_FRAME_P50,
    TD_M_FRAME_P90,
    TD_M_FRAME_P99,
    TD_M_JANK_RATE,
    TD_M_MISSED_FRAME_RATE,
    TD_M_FPS_MEAN,
    TD_M_ANIMATION_RESPONSE,
    TD_M_ANIMATION_FPS,
    TD_M_STARTUP,
    TD_M_RSS_PEAK,
    TD_M_RSS_LAST,
    TD_M_PSS_PEAK,
    TD_M_PSS_LAST,
    TD_M_HEAP_PEAK,
    TD_M_HEAP_LIVE,
    TD_M_HEAP_LIVE_REPORTED, /* by statistics, which run on through the parts of a recording */
    TD_M_MMAP_PEAK,
    TD_M_MMAP_LIVE,
    TD_M_MMAP_LIVE_REPORTED,
    TD_M_COUNTER_MAX,
    TD_M_COUNTER_MEAN,
    TD_M_COUNTER_LAST,
    TD_M_FAMILY_COUNT,
};

struct td_metric {
    enum td_family family;
    struct td_bytes of, part; /* stable names, as in "family/of/part"; either may have no value */
    double value;
    double weight;     /* in a mean, above 0; for a last value its time, or 0 for the trace's end */
    double importance; /* within its family; it adds up over the values of one name */
};

/* Values of one name are combined by their family's rule, as a run's traces are in SQL. */
void td_metrics_add(struct td_trace *trace, struct td_metric metric);

/* period/EVENT and period/EVENT/PROCESS. */
void td_metrics_add_period(struct td_trace *trace, struct td_bytes event, bool is_time,
                           struct td_bytes process, int64_t period, int64_t samples);

/* `text` as it stands in a metric's name: valid and not too long. It may borrow from `text`. */
struct td_bytes td_metric_part(struct td_arena *arena, struct td_bytes text);

/* Whether a trace can give a metric of this name without a definition. */
bool td_metric_is_built_in(const char *name);

/* Once, when tasks have their last names and the trace's time range is known. */
void td_metrics_write(struct td_trace *trace);

#endif
