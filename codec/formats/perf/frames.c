#include "codec/formats/perf/frames.h"

#include <glib.h>
#include <inttypes.h>

#define FRAME_COLUMNS(X)    \
    X(I32, frame_id)        \
    X(I64, ip)              \
    X(BOOL, is_kernel)      \
    X(TEXT, path)           \
    X(TEXT, build_id)       \
    X(I64, file_offset)     \
    X(I32, file_id)         \
    X(I32, symbol_id)       \
    X(I64, vaddr_in_file)   \
    X(I64, offset_to_vaddr) \
    X(I16, anchor)          \
    X(I64, anchor_offset)   \
    X(TEXT, name)
TD_TABLE(perf_frame, TD_ROWS, FRAME_COLUMNS);

enum {
    MIN_CACHE_BITS = 10,
    MAX_CACHE_BITS = 19,
};

/* An entry outlives a change of the maps harmlessly: its version is never asked for again. */
struct td_perf_cached_frame {
    uint64_t ip, version, modules_version;
    enum td_perf_context context;
    struct td_perf_frame *frame;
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
    struct td_perf_frames frames = {.trace = trace,
                                    .maps = maps,
                                    .distinct =
                                        td_dict_make(trace->heap, sizeof(struct td_perf_frame))};
    renew_cache(&frames, MIN_CACHE_BITS);
    return frames;
}

static struct place locate(const struct td_perf_maps *maps, const struct td_perf_space *process,
                           enum td_perf_context context, uint64_t ip)
{
    if (context == TD_PERF_FOREIGN)
        return (struct place){0};
    if (context == TD_PERF_SERVICE)
        return (struct place){td_perf_space_find(process, ip), true};
    struct place user = {context == TD_PERF_KERNEL ? NULL : td_perf_maps_user(process, ip), false};
    if (user.mapping || context == TD_PERF_USER)
        return user;
    struct place kernel = {td_perf_maps_kernel(maps, ip), true};
    if (context == TD_PERF_LIKELY_USER && !td_perf_mapping_symbol(kernel.mapping, ip))
        return user;
    return kernel;
}

static struct td_perf_frame *intern(struct td_perf_frames *frames, struct place place, uint64_t ip)
{
    struct td_perf_mapping mapping = place.mapping ? *place.mapping : (struct td_perf_mapping){0};
    uint64_t key[] = {ip,
                      place.in_kernel,
                      (uintptr_t)mapping.binary,
                      mapping.to_offset,
                      mapping.to_vaddr,
                      (uintptr_t)mapping.jit_symbol};
    bool added = false;
    struct td_perf_frame *frame = td_dict_put(&frames->distinct, td_bytes(key, sizeof key), &added);
    if (added) {
        frame->id = (int32_t)td_dict_id(frame);
        frame->ip = ip;
        frame->in_kernel = place.in_kernel;
        frame->mapping = mapping;
        frame->symbol = place.mapping ? td_perf_mapping_symbol(place.mapping, ip) : NULL;
        frame->name = frame->symbol ? frame->symbol->name : TD_NO_BYTES;
    }
    return frame;
}

struct td_perf_frame *td_perf_frame_at(struct td_perf_frames *frames,
                                       const struct td_perf_space *process,
                                       enum td_perf_context context, uint64_t ip)
{
    uint64_t version = context == TD_PERF_KERNEL ? 0 : process->version;
    uint64_t modules_version = frames->maps->version;
    uint64_t hash = (ip ^ version << 40) * 0x9e3779b97f4a7c15;
    struct td_perf_cached_frame *cached = &frames->cache[hash >> (64 - frames->cache_bits)];
    if (cached->frame && cached->ip == ip && cached->context == context &&
        cached->version == version && cached->modules_version == modules_version)
        return cached->frame;

    struct td_perf_frame *frame = intern(frames, locate(frames->maps, process, context, ip), ip);
    *cached = (struct td_perf_cached_frame){ip, version, modules_version, context, frame};
    if (++frames->cache_misses >> frames->cache_bits && frames->cache_bits < MAX_CACHE_BITS)
        renew_cache(frames, frames->cache_bits + 1);
    return frame;
}

/* False if stored symbols cannot help: the recording has the symbol, or does not say which build
 * the code is from, or where the kernel was loaded. */
static bool make_lookup(const struct td_perf_maps *maps, const struct td_perf_frame *frame,
                        struct td_lookup *out)
{
    const struct td_perf_binary *binary = frame->mapping.binary;
    if (frame->symbol || !binary || !binary->build_id.size)
        return false;
    *out = (struct td_lookup){.build_id = binary->build_id};
    if (td_bytes_equal(binary->path, maps->kernel.binary->path)) {
        out->anchor = maps->kernel_anchor;
        out->offset = frame->ip - maps->kernel_anchor_address;
        return maps->kernel_anchor_address != 0;
    }
    out->offset = frame->ip + frame->mapping.to_offset;
    return binary->addressing != TD_PERF_BY_IP && binary->addressing != TD_PERF_BY_EXACT_IP;
}

static void describe_place(struct perf_frame_row *row, const struct td_perf_frame *frame)
{
    const struct td_perf_binary *binary = frame->mapping.binary;
    row->path = binary->path;
    row->build_id = binary->build_id;
    row->file_offset = (int64_t)(frame->ip + frame->mapping.to_offset);
    if (binary->symbols)
        row->file_id = binary->symbols->id;
    if (!frame->symbol)
        return;
    if (binary->symbols)
        row->symbol_id = frame->symbol - binary->symbols->symbols;
    row->vaddr_in_file = (int64_t)frame->symbol->vaddr;
    row->offset_to_vaddr = (int64_t)(frame->ip + frame->mapping.to_vaddr - frame->symbol->vaddr);
}

static void describe_lookup(struct perf_frame_row *row, const struct td_lookup *lookup)
{
    row->anchor = lookup->anchor;
    row->anchor_offset = (int64_t)lookup->offset;
    if (!lookup->name.data)
        return;
    row->vaddr_in_file = (int64_t)lookup->vaddr;
    row->offset_to_vaddr = (int64_t)lookup->distance;
}

/* The name of a frame without a symbol. The caller frees it. */
static char *name_by_address(const struct td_perf_frame *frame)
{
    if (!frame->mapping.binary)
        return g_strdup_printf("@0x%" PRIx64, frame->ip);
    return g_strdup_printf("%.*s+0x%" PRIx64, TD_BYTES_ARG(frame->mapping.binary->basename),
                           frame->ip + frame->mapping.to_vaddr);
}

/* `lookup` may be NULL. */
static void write_frame(struct td_trace *trace, const struct td_perf_frame *frame,
                        const struct td_lookup *lookup)
{
    g_autofree char *made_name = frame->name.data ? NULL : name_by_address(frame);
    struct perf_frame_row row = {.frame_id = frame->id,
                                 .ip = (int64_t)frame->ip,
                                 .is_kernel = frame->in_kernel,
                                 .file_offset = TD_NULL,
                                 .file_id = -1,
                                 .symbol_id = -1,
                                 .offset_to_vaddr = TD_NULL,
                                 .anchor = TD_NULL,
                                 .anchor_offset = TD_NULL,
                                 .name = made_name ? td_str(made_name) : frame->name};
    if (frame->mapping.binary)
        describe_place(&row, frame);
    if (lookup)
        describe_lookup(&row, lookup);
    td_writer_add(&trace->writer, perf_frame_table(), &row);
}

bool td_perf_frames_write(const struct td_perf_frames *frames, struct td_error *err)
{
    struct td_trace *trace = frames->trace;
    size_t count = td_dict_count(&frames->distinct);
    TD_VEC(struct td_lookup) lookups = {0};
    struct td_lookup lookup;
    for (size_t i = 0; i < count; i++)
        if (make_lookup(frames->maps, td_dict_at(&frames->distinct, i), &lookup))
            TD_VEC_PUSH(trace->heap, &lookups) = lookup;

    struct td_symbol_source source = trace->options->symbols;
    if (lookups.count && source.find &&
        !source.find(source.context, lookups.items, lookups.count, &trace->arena, err))
        return false;

    for (size_t i = 0, answered = 0; i < count; i++) {
        struct td_perf_frame *frame = td_dict_at(&frames->distinct, i);
        const struct td_lookup *answer =
            answered < lookups.count && make_lookup(frames->maps, frame, &lookup)
                ? &lookups.items[answered++]
                : NULL;
        if (answer)
            frame->name = answer->name;
        write_frame(trace, frame, answer);
    }
    return true;
}

void td_perf_frames_count_unresolved(const struct td_perf_frames *frames)
{
    for (size_t i = 0; i < td_dict_count(&frames->distinct); i++) {
        const struct td_perf_frame *frame = td_dict_at(&frames->distinct, i);
        const struct td_perf_binary *binary = frame->mapping.binary;
        if (!frame->name.data)
            td_tally_add(&frames->trace->tally, TD_Q_UNRESOLVED_FRAMES,
                         binary ? binary->path : td_str("(no map)"), frame->uses);
    }
}
