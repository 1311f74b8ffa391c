/* Tells the trace's resolver what a recording knows about the threads that the kernel's events
 * mention. A perf.data on its own has no such threads, and adds none. One thread. */
#ifndef TD_PERF_OWNERS_H
#define TD_PERF_OWNERS_H

#include "codec/formats/perf/threads.h"

/* `ts` is TD_NULL for a record without a time, which says nothing about a reused tid. */
void td_perf_claim_thread(struct td_trace *trace, int32_t pid, int32_t tid, int64_t ts);

/* After the last record: claims and names every thread that has had one. */
void td_perf_claim_all(const struct td_perf_threads *threads);

/* Stable names: the recording's own, or else what the rest of the trace calls that id, or else
 * TD_UNKNOWN_NAME. */
struct td_bytes td_perf_thread_name(struct td_trace *trace, const struct td_perf_life *life);
struct td_bytes td_perf_process_name(struct td_trace *trace, const struct td_perf_life *main);

#endif
