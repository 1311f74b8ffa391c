/* Turns a sample's addresses into a stack of the model. One thread. */
#ifndef TD_PERF_CHAINS_H
#define TD_PERF_CHAINS_H

#include "codec/formats/perf/dedup.h"
#include "codec/formats/perf/frames.h"

struct td_perf_chains {
    struct td_trace *trace;
    struct td_perf_maps *maps;
    struct td_perf_frames frames;
    struct td_perf_dedup dedup;
    TD_VEC(int32_t) scratch;
    int32_t last_pid; /* samples come in runs of one process */
    const struct td_space *last_process;
};

/* Fails if the header's table of deduplicated stacks is damaged. */
bool td_perf_chains_init(struct td_perf_chains *chains, struct td_trace *trace,
                         const struct td_perf_header *header, struct td_perf_maps *maps,
                         struct td_error *err);

/* Gives the sample's callchain_id, which counts from 1, or TD_NULL if it holds no address.
 * `unmarked` is for addresses before any marker. Fails on a chain that is over the depth limit.
 * The first address, and each that follows a marker, is taken as exact and not as a caller's. */
bool td_perf_chain_of(struct td_perf_chains *chains, const struct td_perf_sample *sample,
                      enum td_perf_context unmarked, int64_t *id, struct td_error *err);

#endif
