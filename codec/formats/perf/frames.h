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

/* An entry outlives a change of the maps harmlessly: its versions are never asked for again. */
struct td_perf_cached_frame {
    uint64_t ip, process_version, maps_version;
    uint32_t role; /* the context and is_return_address; 0 in an empty entry */
    int32_t location;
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

/* These three serve td_perf_location_at, which is inline because it runs for each sampled frame. */
static inline struct td_perf_cached_frame td_perf_cache_key(const struct td_perf_frames *frames,
                                                            const struct td_space *process,
                                                            enum td_perf_context context,
                                                            uint64_t ip, bool is_return_address)
{
    return (struct td_perf_cached_frame){ip, context == TD_PERF_KERNEL ? 0 : process->version,
                                         frames->maps->version, 1 + 2 * context + is_return_address,
                                         0};
}

static inline struct td_perf_cached_frame *td_perf_cache_slot(const struct td_perf_frames *frames,
                                                              struct td_perf_cached_frame key)
{
    uint64_t hash = (key.ip ^ (key.process_version << 4 | key.role) << 36) * 0x9e3779b97f4a7c15;
    return &frames->cache[hash >> (64 - frames->cache_bits)];
}

int32_t td_perf_location_missed(struct td_perf_frames *frames, const struct td_space *process,
                                enum td_perf_context context, uint64_t ip, bool is_return_address);

/* The id of the location at `ip`, with the maps as they are now. */
static inline int32_t td_perf_location_at(struct td_perf_frames *frames,
                                          const struct td_space *process,
                                          enum td_perf_context context, uint64_t ip,
                                          bool is_return_address)
{
    struct td_perf_cached_frame key =
        td_perf_cache_key(frames, process, context, ip, is_return_address);
    const struct td_perf_cached_frame *cached = td_perf_cache_slot(frames, key);
    if (cached->ip == ip && cached->role == key.role &&
        cached->process_version == key.process_version && cached->maps_version == key.maps_version)
        return cached->location;
    return td_perf_location_missed(frames, process, context, ip, is_return_address);
}

#endif
