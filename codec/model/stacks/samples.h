/* Tables perf_sample, perf_event, perf_thread and perf_report: what a profiler on the kernel's perf
 * events took, in whatever file. The decoding thread only. */
#ifndef TD_STACK_SAMPLES_H
#define TD_STACK_SAMPLES_H

#include "codec/core/trace.h"

/* An attr's type. */
enum {
    TD_PERF_TYPE_HARDWARE,
    TD_PERF_TYPE_SOFTWARE,
    TD_PERF_TYPE_TRACEPOINT,
    TD_PERF_TYPE_CACHE,
    TD_PERF_TYPE_RAW,
};

#define TD_SAMPLE_COLUMNS(X) \
    X(I64, ts)               \
    X(I32, tid)              \
    X(I32, pid)              \
    X(I32, cpu)              \
    X(I32, event_type_id)    \
    X(I64, event_count)      \
    X(I32, callchain_id)     \
    X(I16, thread_state)     \
    X(I64, clock_shift)

#define TD_SAMPLED_EVENT_COLUMNS(X) \
    X(I32, event_type_id)           \
    X(TEXT, name)                   \
    X(TEXT, stored_name)            \
    X(TEXT, canonical_name)         \
    X(I64, type)                    \
    X(I64, config)                  \
    X(I64, frequency)               \
    X(I64, period)                  \
    X(TEXT, call_stack)             \
    X(I64, sample_type)             \
    X(I64, read_format)             \
    X(I64, flags)                   \
    X(I32, clock_id)                \
    X(TEXT, combined_name)

struct td_sample_row {
    TD_SAMPLE_COLUMNS(TD_CELL)
};

struct td_sampled_event_row {
    TD_SAMPLED_EVENT_COLUMNS(TD_CELL)
};

void td_samples_add(struct td_trace *trace, const struct td_sample_row *row);
void td_samples_add_event(struct td_trace *trace, const struct td_sampled_event_row *row);
void td_samples_add_thread(struct td_trace *trace, int64_t id, int32_t pid, int32_t tid,
                           struct td_bytes name);
void td_samples_add_report(struct td_trace *trace, int64_t id, const char *type,
                           struct td_bytes value);

/* The name of an event that every kernel numbers alike, or NULL. The caller frees it. */
char *td_generic_event_name(uint32_t type, uint32_t config);

/* No two events may share a name, or their periods would be added together. `uses` has a size_t for
 * each name so far. */
struct td_bytes td_unique_event_name(struct td_arena *arena, struct td_dict *uses,
                                     struct td_bytes name);

#endif
