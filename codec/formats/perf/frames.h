/* Turns addresses into the locations of the stack model. One thread. */
#ifndef TD_PERF_FRAMES_H
#define TD_PERF_FRAMES_H

#include "codec/formats/perf/maps.h"
#include "codec/model/stacks/stacks.h"

/* Whose address it is. */
enum td_perf_context {
    TD_PERF_USER,
    TD_PERF_KERNEL,
    TD_PERF_SERVICE, /* of a part of the kernel that has a process's maps */
    TD_PERF_FOREIGN, /* a hypervisor's or a guest's, for which we have no maps */
    /* No marker says. The process's maps are tried first, whatever mode the CPU was in. */
    TD_PERF_LIKELY_USER,
    TD_PERF_LIKELY_KERNEL,
};

struct td_perf_frames {
    struct td_trace *trace;
    const struct td_perf_maps *maps;
    struct td_stacks *stacks;
    struct td_perf_cached_frame *cache; /* 2^cache_bits entries, by hash */
    unsigned cache_bits;
    uint64_t cache_misses;
};

struct td_perf_frames td_perf_frames_make(struct td_trace *trace, const struct td_perf_maps *maps);

/* The id of the location at `ip`, with the maps as they are now. */
int32_t td_perf_location_at(struct td_perf_frames *frames, const struct td_perf_space *process,
                            enum td_perf_context context, uint64_t ip, bool is_return_address);

#endif
