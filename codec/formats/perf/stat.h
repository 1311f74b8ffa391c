/* The counts of `perf stat record`. On the trace's thread. */
#ifndef TD_PERF_STAT_H
#define TD_PERF_STAT_H

#include "codec/formats/perf/records.h"

struct td_perf_stat {
    struct td_trace *trace;
    const struct td_perf_header *header;
    bool is_present;         /* the file is one of `perf stat record` */
    uint64_t rounds;         /* that have ended: one, or one for each interval */
    uint64_t elapsed;        /* ns, at the last one's end */
    struct td_dict counters; /* by event, CPU and thread */
    struct td_map updates;   /* by an event's index */
};

struct td_perf_stat td_perf_stat_make(struct td_trace *trace, const struct td_perf_header *header);

/* Takes a STAT_CONFIG, STAT, STAT_ROUND or EVENT_UPDATE. */
void td_perf_stat_apply(struct td_perf_stat *stat, struct td_perf_record *record);

/* Writes the counts as results, if there are any. */
bool td_perf_stat_write(const struct td_perf_stat *stat, struct td_error *err);

#endif
