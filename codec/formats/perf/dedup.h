/* The table of call stacks that `hiperf record --dedup_stack` keeps in place of the samples' own.
 *
 * Lives on the trace's heap. One thread. */
#ifndef TD_PERF_DEDUP_H
#define TD_PERF_DEDUP_H

#include "codec/formats/perf/sample.h"

struct td_perf_dedup {
    struct td_trace *trace;
    struct td_map nodes; /* of pid and index */
    unsigned index_bits;
    TD_VEC(uint64_t) chain;
};

/* The table is empty if the recording has none. */
bool td_perf_dedup_read(struct td_trace *trace, const struct td_perf_header *header,
                        struct td_perf_dedup *out, struct td_error *err);

/* Gives the chain that a sample's stack id stands for, good until the next call. A stack that
 * the table lacks, in whole or part, is counted in the trace's quality. */
bool td_perf_dedup_expand(struct td_perf_dedup *dedup, const struct td_perf_sample *sample,
                          struct td_reader *chain, struct td_error *err);

#endif
