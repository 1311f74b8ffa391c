/* Turns addresses into frames, and writes each distinct one to table perf_frame.
 *
 * Frames live on the trace's heap and never move. One thread. */
#ifndef TD_PERF_FRAMES_H
#define TD_PERF_FRAMES_H

#include "codec/formats/perf/maps.h"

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

struct td_perf_frame {
    uint64_t ip;
    struct td_perf_mapping mapping;      /* without a binary if nothing is mapped there */
    const struct td_perf_symbol *symbol; /* embedded in the recording, or NULL */
    struct td_bytes name;                /* of that symbol or a stored one; or no value */
    bool in_kernel;
    int32_t id;
    uint64_t uses; /* in distinct call chains; the caller counts */
};

struct td_perf_frames {
    struct td_trace *trace;
    const struct td_perf_maps *maps;
    struct td_dict distinct;
    struct td_perf_cached_frame *cache; /* 2^cache_bits entries, by hash */
    unsigned cache_bits;
    uint64_t cache_misses;
};

struct td_perf_frames td_perf_frames_make(struct td_trace *trace, const struct td_perf_maps *maps);

/* The frame at `ip`, with the maps as they are now. */
struct td_perf_frame *td_perf_frame_at(struct td_perf_frames *frames,
                                       const struct td_perf_space *process,
                                       enum td_perf_context context, uint64_t ip);

static inline struct td_perf_frame *td_perf_frame_by_id(const struct td_perf_frames *frames,
                                                        int32_t id)
{
    return td_dict_at(&frames->distinct, (size_t)id);
}

/* Names frames from the decode options' symbols, and writes all of them. Once, after the last. */
bool td_perf_frames_write(const struct td_perf_frames *frames, struct td_error *err);

/* Then adds the uses of frames without a symbol to the trace's quality, by file. */
void td_perf_frames_count_unresolved(const struct td_perf_frames *frames);

#endif
