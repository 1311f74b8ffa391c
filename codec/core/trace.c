#include "codec/core/trace.h"

#include <glib.h>
#include <inttypes.h>

int64_t td_trace_quantity(struct td_trace *trace, const char *subject, uint64_t value)
{
    if (value <= INT64_MAX)
        return (int64_t)value;
    td_trace_count(trace, TD_Q_BAD_VALUES, subject, 1);
    return TD_NULL;
}

bool td_trace_check_memory(const struct td_trace *trace, size_t more, struct td_error *err)
{
    if (!td_heap_exceeded(trace->heap, more))
        return true;
    if (td_heap_starved(trace->heap))
        return td_fail(err, TD_E_TOO_LARGE,
                       "decoding needs more memory than the system gives this process (ulimit), "
                       "which is less than --max-memory");
    return td_fail(err, TD_E_TOO_LARGE,
                   "decoding needs more than the memory limit of %" PRIu64 " bytes (--max-memory)",
                   trace->options->limits.max_memory);
}

bool td_trace_check_expansion(const struct td_trace *trace, uint64_t compressed, uint64_t expanded,
                              struct td_error *err)
{
    static const uint64_t always_allowed = 64 << 20;
    const struct td_limits *limits = &trace->options->limits;
    compressed = MIN(compressed, trace->blob_size); /* or each layer would multiply the limit */
    if (expanded > always_allowed &&
        (expanded - always_allowed) / MAX(compressed, 1) > limits->max_expansion)
        return td_fail(err, TD_E_TOO_LARGE,
                       "%" PRIu64 " compressed bytes grow more than %" PRIu64
                       " times (--max-expansion)",
                       compressed, limits->max_expansion);
    return td_check_blob_size(expanded, limits, err);
}

bool td_trace_check_record(const struct td_trace *trace, const char *what, const uint8_t *start,
                           uint64_t size, struct td_error *err)
{
    uint64_t limit = trace->options->limits.max_record_size;
    return size <= limit || td_fail(err, TD_E_TOO_LARGE,
                                    "the %s at byte %" PRIu64 " has %" PRIu64
                                    " bytes, over the limit of %" PRIu64 " (--max-record-size)",
                                    what, td_trace_offset(trace, start), size, limit);
}

bool td_trace_check_depth(const struct td_trace *trace, uint64_t frames, struct td_error *err)
{
    uint64_t limit = trace->options->limits.max_stack_depth;
    if (frames <= limit)
        return true;
    return td_fail(err, TD_E_TOO_LARGE,
                   "a stack of %" PRIu64 " frames is over the limit of %" PRIu64
                   " (--max-stack-depth)",
                   frames, limit);
}

bool td_trace_check(struct td_trace *trace, uint64_t bytes_done, struct td_error *err)
{
    if (trace->writer.error.code != TD_OK) {
        *err = trace->writer.error;
        return false;
    }
    const struct td_decode_options *options = trace->options;
    trace->bytes_done += bytes_done;
    double done = (double)trace->bytes_done / (double)MAX(trace->file.size, 1);
    if (options->progress && !options->progress(options->progress_context, MIN(done, 1.0)))
        return td_fail(err, TD_E_CANCELLED, "decoding was stopped");
    return td_trace_check_memory(trace, 0, err);
}
