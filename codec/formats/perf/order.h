/* Gives a perf.data's records in the order in which they must be applied.
 *
 * Linux perf writes the CPUs' buffers in turn, so a sample can precede the map that it needs.
 * Its records are therefore held back and sorted by time. hiperf's and simpleperf's pass through.
 * One thread. */
#ifndef TD_PERF_ORDER_H
#define TD_PERF_ORDER_H

#include "codec/formats/perf/parts.h"

struct td_perf_order {
    struct td_perf_records *records;
    struct td_perf_parts *parts; /* NULL unless the recording has several files */
    bool by_time, ended;
    TD_VEC(struct td_perf_held) held; /* those from `next` to `ready` are sorted and may go */
    size_t next, ready;
    size_t held_bytes;
    bool shuffled; /* one has come out of turn since the last sort */
    uint64_t arrivals;
    uint64_t latest, latest_at_last_round;
    void *lent; /* the copy that the last record's body lies in */
};

struct td_perf_order td_perf_order_make(struct td_perf_records *records);
void td_perf_order_close(struct td_perf_order *order);

/* As td_perf_records_next. */
bool td_perf_order_next(struct td_perf_order *order, struct td_perf_record *out);

#endif
