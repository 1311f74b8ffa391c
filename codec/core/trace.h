/* One trace while it is being decoded: what every decoder shares.
 *
 * It belongs to the thread that called td_decode. Parallel tasks may use `heap` and read
 * `options` and `clocks`, and nothing else. */
#ifndef TD_TRACE_H
#define TD_TRACE_H

#include "codec/core/clock.h"
#include "codec/core/companions.h"
#include "codec/core/options.h"
#include "codec/core/summary.h"
#include "codec/core/writer.h"

struct td_trace {
    const struct td_decode_options *options;
    struct td_summary *summary;
    struct td_heap *heap;
    struct td_arena arena; /* for what lives as long as the trace */
    struct td_tally tally;
    struct td_writer writer;
    struct td_clocks clocks;
    struct td_tasks *tasks;

    /* For owners.h. `survey` decodes the whole file for its threads; NULL if that fails. */
    struct td_tasks *(*survey)(struct td_trace *trace);
    struct td_namespaces *surveyed;
    bool is_survey; /* this decode is one, so it may skip what says nothing about threads */

    /* Each is NULL until it has something to count. */
    struct td_metrics *metrics;
    struct td_by_task *by_task;
    struct td_by_slice *by_slice;
    struct td_by_wait *by_wait;

    struct td_launches *launches; /* Android's; a list, with an entry for each stream of events */
    struct td_drawings *drawings; /* NULL until there is a marker of an Android frame */

    struct td_stacks *stacks; /* NULL until a recorder has one */
    struct td_napi *napi;     /* NULL until there is asynchronous N-API work */
    int64_t last_slice_id;    /* of all streams of events, so that an id is unique in the trace */

    TD_VEC(struct td_companion) companions; /* they lie in `file` too */

    uint64_t blob_size;   /* as it was given, in its wrappers */
    struct td_bytes file; /* what offsets in messages count from */
    uint64_t bytes_done;  /* of the file, for progress */
};

#define TD_ADD_ROW(trace, name, ...) \
    td_writer_add(&(trace)->writer, name##_table(), &(struct name##_row){__VA_ARGS__})

static inline void td_trace_count(struct td_trace *trace, enum td_quality quality,
                                  const char *subject, uint64_t count)
{
    td_tally_add(&trace->tally, quality, td_str(subject), count);
}

/* A size or count for an I64 column: NULL, and counted, if it is beyond a bigint. */
int64_t td_trace_quantity(struct td_trace *trace, const char *subject, uint64_t value);

/* Where `inside`, a pointer into the file, is in it. */
static inline uint64_t td_trace_offset(const struct td_trace *trace, const uint8_t *inside)
{
    return (uint64_t)(inside - trace->file.data);
}

/* The checkpoint. Call it after each batch of input, with the number of bytes done since the last
 * call. Fails if the memory budget is spent, the sink has failed or the caller has cancelled. */
bool td_trace_check(struct td_trace *trace, uint64_t bytes_done, struct td_error *err);

/* The budget's part of that, safe on any thread; `more` is about to be allocated. */
bool td_trace_check_memory(const struct td_trace *trace, size_t more, struct td_error *err);

/* Fails with too_large if `compressed` bytes have grown to more than the limits allow. Call it as
 * the output comes, so that a bomb is refused early. Safe on any thread. */
bool td_trace_check_expansion(const struct td_trace *trace, uint64_t compressed, uint64_t expanded,
                              struct td_error *err);

/* Fails with too_large if a record is over the limit. `what` is the format's word for one. */
bool td_trace_check_record(const struct td_trace *trace, const char *what, const uint8_t *start,
                           uint64_t size, struct td_error *err);

/* Fails with too_large if a call stack has more frames than the limit. Safe on any thread. */
bool td_trace_check_depth(const struct td_trace *trace, uint64_t frames, struct td_error *err);

#endif
