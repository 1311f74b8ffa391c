/* Perfetto's clocks, and the snapshots that tie them to each other.
 *
 * The timeline is the boot clock, or the trace's primary clock if no snapshot has the boot clock.
 * A time gets there by the fewest steps, each by the last snapshot before it, so that a suspend
 * moves only what follows. Once linked, safe on any thread. */
#ifndef TD_PERFETTO_CLOCKS_H
#define TD_PERFETTO_CLOCKS_H

#include "base/reader.h"
#include "codec/core/trace.h"

enum td_perfetto_clock {
    TD_PERFETTO_REALTIME = 1,
    TD_PERFETTO_REALTIME_COARSE = 2,
    TD_PERFETTO_MONOTONIC = 3,
    TD_PERFETTO_MONOTONIC_COARSE = 4,
    TD_PERFETTO_MONOTONIC_RAW = 5,
    TD_PERFETTO_BOOTTIME = 6,
};

/* One clock in a snapshot. */
struct td_clock_reading {
    uint32_t clock;
    uint64_t ns;
    uint64_t unit;       /* in ns, of the timestamps of packets */
    bool is_incremental; /* each such timestamp counts from the one before */
};

/* Takes the next from a ClockSnapshot. False at the end, or with in->failed. */
bool td_clock_reading_next(struct td_reader *in, struct td_clock_reading *reading);

/* The sequence that a clock's number holds in; 0 if it means the same in all. */
static inline uint32_t td_clock_scope(uint32_t sequence, uint32_t clock)
{
    return clock >= 64 && clock < 128 ? sequence : 0;
}

struct td_clock_graph *td_clock_graph_new(struct td_trace *trace);

/* False if the ClockSnapshot is not valid protobuf. */
bool td_clock_graph_add(struct td_clock_graph *graph, uint32_t sequence, struct td_bytes snapshot);

/* After the last snapshot. Also sets `trace->clocks`. */
void td_clock_graph_link(struct td_clock_graph *graph);

/* The clock of a packet of that kind that names none. */
uint32_t td_clock_graph_default(const struct td_clock_graph *graph, uint32_t kind);

/* TD_NULL if no snapshots lead from that clock to the timeline, or the time falls outside it. */
int64_t td_clock_graph_convert(const struct td_clock_graph *graph, uint32_t sequence,
                               uint32_t clock, uint64_t ns);

#endif
