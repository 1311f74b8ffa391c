/* Turns a sample's addresses into a call chain, and writes each distinct one to table perf_chain.
 *
 * Chains live on the trace's heap. One thread. */
#ifndef TD_PERF_CHAINS_H
#define TD_PERF_CHAINS_H

#include "codec/formats/perf/dedup.h"
#include "codec/formats/perf/frames.h"

struct td_perf_chains {
    struct td_trace *trace;
    struct td_perf_maps *maps;
    struct td_perf_frames frames;
    struct td_perf_dedup dedup;
    struct td_dict distinct; /* keys are int32_t: the frame ids, outermost first, then the pid */
    TD_VEC(int32_t) scratch;
    int64_t row_count; /* of the view perf_callchain */
};

/* Fails if the header's table of deduplicated stacks is damaged. */
bool td_perf_chains_init(struct td_perf_chains *chains, struct td_trace *trace,
                         const struct td_perf_header *header, struct td_perf_maps *maps,
                         struct td_error *err);

/* Gives the sample's callchain_id, which counts from 1, or TD_NULL if it holds no address.
 * `unmarked` is for addresses before any marker. Fails on a chain that is over the depth limit. */
bool td_perf_chain_of(struct td_perf_chains *chains, const struct td_perf_sample *sample,
                      enum td_perf_context unmarked, int64_t *id, struct td_error *err);

/* A chain's frame ids, outermost first. */
static inline const int32_t *td_perf_chain_frames(const struct td_perf_chains *chains,
                                                  int64_t callchain_id, size_t *depth)
{
    struct td_bytes key = td_dict_key(td_dict_at(&chains->distinct, (size_t)callchain_id - 1));
    *depth = key.size / sizeof(int32_t) - 1;
    return (const int32_t *)key.data;
}

#endif
