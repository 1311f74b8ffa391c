#include "codec/formats/perf/frames.h"

#include <inttypes.h>

enum {
    MIN_CACHE_BITS = 10,
    MAX_CACHE_BITS = 19,
};

struct place {
    const struct td_perf_mapping *mapping; /* or NULL */
    bool in_kernel;
};

/* The cache starts small, so that it fits the processor's, and doubles while it keeps missing. */
static void renew_cache(struct td_perf_frames *frames, unsigned bits)
{
    td_heap_release(frames->trace->heap, frames->cache);
    frames->cache = td_heap_zeroed(frames->trace->heap, sizeof *frames->cache << bits);
    frames->cache_bits = bits;
    frames->cache_misses = 0;
}

struct td_perf_frames td_perf_frames_make(struct td_trace *trace, const struct td_perf_maps *maps)
{
    struct td_perf_frames frames = {.trace = trace, .maps = maps, .stacks = td_stacks_of(trace)};
    renew_cache(&frames, MIN_CACHE_BITS);
    return frames;
}

static struct place locate(const struct td_perf_maps *maps, const struct td_space *process,
                           enum td_perf_context context, uint64_t ip)
{
    if (context == TD_PERF_FOREIGN)
        return (struct place){0};
    if (context == TD_PERF_SERVICE)
        return (struct place){td_space_find(process, ip), true};
    struct place user = {context == TD_PERF_KERNEL ? NULL : td_perf_maps_user(process, ip), false};
    if (user.mapping || context == TD_PERF_USER)
        return user;
    struct place kernel = {td_perf_maps_kernel(maps, ip), true};
    if (context == TD_PERF_LIKELY_USER && !td_perf_mapping_symbol(kernel.mapping, ip))
        return user;
    return kernel;
}

/* Stored symbols cannot help if the recording does not say where the kernel was loaded, or if the
 * code is in no ELF file. */
static void set_anchor(const struct td_perf_maps *maps, const struct td_perf_binary *binary,
                       struct td_location *location)
{
    if (td_bytes_equal(binary->path, maps->kernel.binary->path)) {
        location->has_anchor = maps->kernel_anchor_address != 0;
        location->anchor = maps->kernel_anchor;
        location->anchor_offset = location->ip - maps->kernel_anchor_address;
    } else {
        location->has_anchor =
            binary->addressing != TD_PERF_BY_IP && binary->addressing != TD_PERF_BY_EXACT_IP;
        location->anchor_offset = (uint64_t)location->file_offset;
    }
}

static void describe(struct td_perf_frames *frames, const struct td_perf_mapping *mapping,
                     struct td_location *location)
{
    const struct td_perf_binary *binary = mapping->binary;
    uint64_t vaddr = location->ip + mapping->to_vaddr;
    location->mapping = td_stacks_mapping(frames->stacks, binary->path, binary->build_id);
    location->file_offset = (int64_t)(location->ip + mapping->to_offset);
    set_anchor(frames->maps, binary, location);
    if (binary->symbols)
        location->file_id = (int32_t)binary->symbols->id;

    const struct td_perf_symbol *symbol = td_perf_mapping_symbol(mapping, location->ip);
    if (!symbol) {
        location->label = td_arena_printf(&frames->trace->arena, "%.*s+0x%" PRIx64,
                                          TD_BYTES_ARG(binary->basename), vaddr);
        return;
    }
    location->name = td_stacks_text(frames->stacks, symbol->name);
    location->is_embedded = true;
    if (binary->symbols)
        location->symbol_id = (int32_t)(symbol - binary->symbols->symbols);
    location->vaddr = symbol->vaddr;
    location->distance = vaddr - symbol->vaddr;
}

static int32_t intern(struct td_perf_frames *frames, struct place place, uint64_t ip,
                      bool is_return_address)
{
    struct td_perf_mapping mapping = place.mapping ? *place.mapping : (struct td_perf_mapping){0};
    /* It matters only to stored symbols. */
    is_return_address &= mapping.binary && mapping.binary->build_id.size;
    uint64_t key[] = {ip,
                      (uint64_t)place.in_kernel << 1 | is_return_address,
                      (uintptr_t)mapping.binary,
                      mapping.to_offset,
                      mapping.to_vaddr,
                      (uintptr_t)mapping.jit_symbol};
    bool added = false;
    struct td_location *location =
        td_stacks_locate(frames->stacks, TD_RECORDER_PERF, td_bytes(key, sizeof key), &added);
    if (!added)
        return td_location_id(location);
    location->ip = ip;
    location->is_kernel = place.in_kernel;
    location->is_return_address = is_return_address;
    if (mapping.binary) {
        describe(frames, place.mapping, location);
    } else {
        location->mapping = td_stacks_mapping(frames->stacks, TD_NO_BYTES, TD_NO_BYTES);
        location->label = td_arena_printf(&frames->trace->arena, "@0x%" PRIx64, ip);
    }
    return td_location_id(location);
}

int32_t td_perf_location_missed(struct td_perf_frames *frames, const struct td_space *process,
                                enum td_perf_context context, uint64_t ip, bool is_return_address)
{
    struct td_perf_cached_frame entry =
        td_perf_cache_key(frames, process, context, ip, is_return_address);
    entry.location =
        intern(frames, locate(frames->maps, process, context, ip), ip, is_return_address);
    *td_perf_cache_slot(frames, entry) = entry;
    if (++frames->cache_misses >> frames->cache_bits && frames->cache_bits < MAX_CACHE_BITS)
        renew_cache(frames, frames->cache_bits + 1);
    return entry.location;
}
