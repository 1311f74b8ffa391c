/* Turns kernel events into tables: it routes each one to the state machine that it concerns.
 * Every form of ftrace data ends here. The decoding thread only. */
#ifndef TD_TIMELINE_H
#define TD_TIMELINE_H

#include "codec/core/merge.h"
#include "codec/model/kernel/event.h"
#include "codec/model/kernel/kernel_symbols.h"

/* Higher CPU numbers are damage, and must not be passed in: state is kept per CPU. */
enum {
    TD_MAX_CPUS = 8192,
};

/* Where events come from: chunks, and a function that adds a chunk's td_events to a batch. */
struct td_event_source {
    td_chunks *chunks;
    bool (*decode)(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                   struct td_error *err);
    const void *context;
    enum td_clock clock;  /* of the events' times */
    int64_t clock_offset; /* added to them, by a format that converts clocks itself */
    struct td_kernel_symbols *symbols;
    bool lookups_are_final; /* each event's comm and tgid were looked up after the recording */
    bool has_streams;       /* more than one, so an event may come once in each */
    bool is_dense;          /* as in td_merge */

    /* Optional, for events without a tgid: that of the thread that has `tid` at `ts`, or 0. */
    int32_t (*tgid_of)(const void *context, int32_t tid, int64_t ts);
};

void td_count_cpu_losses(struct td_tally *tally, uint32_t cpu, uint64_t count);

/* Counts `count` lost events, and tells the timeline that the CPU has a gap before `ts`. */
void td_batch_add_loss(struct td_batch *batch, uint32_t cpu, int64_t ts, uint64_t count);

/* Merges the events, applies them, and writes what is still open at the end. */
bool td_timeline_run(struct td_trace *trace, const struct td_event_source *source,
                     struct td_error *err);

#endif
