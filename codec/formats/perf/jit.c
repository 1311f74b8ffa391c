#include "codec/formats/perf/jit.h"

#include "base/files/wrappers/unpack.h"
#include "base/spool.h"
#include "codec/formats/perf/sample.h"
#include "codec/metrics/names.h"
#include "codec/symbols/jit.h"

/* The code of one process, as its files have it. */
struct runtime {
    struct td_space code;
    struct td_perf_binary binary; /* stands for its files */
    TD_VEC(struct td_jit_code) untimed;
    size_t dump_count;
    bool has_process;
};

struct td_perf_jit_load {
    struct td_jit_code code;
    struct runtime *runtime;
};

/* How far the code so far reaches, and how far that of any other function than the furthest. */
struct reach {
    struct td_bytes function;
    uint64_t end, others_end;
};

static struct runtime *runtime_of(const struct td_perf_jit *jit, uint64_t pid)
{
    return td_dict_find(&jit->runtimes, td_bytes(&pid, sizeof pid));
}

/* Without a name, it marks the range as ambiguous. */
static void place(struct td_perf_jit *jit, struct runtime *runtime, struct td_jit_code code)
{
    struct td_space_pool *pool = &jit->maps->pool;
    struct td_perf_mapping *mapping = TD_ARENA_NEW(&pool->arena, struct td_perf_mapping);
    mapping->binary = &runtime->binary;
    if (code.name.size) {
        struct td_perf_symbol *symbol = TD_ARENA_NEW(&pool->arena, struct td_perf_symbol);
        *symbol = (struct td_perf_symbol){.vaddr = code.start, .name = code.name};
        mapping->jit_symbol = symbol;
    }
    td_space_map(pool, &runtime->code, code.start, code.size, mapping);
}

static int compare_starts(const void *left, const void *right)
{
    const struct td_jit_code *a = left, *b = right;
    return a->start != b->start ? TD_COMPARE(a->start, b->start)
                                : td_bytes_compare(a->name, b->name);
}

/* Adds a function's code, and returns where that of the other functions before it ends. */
static uint64_t extend(struct reach *reach, struct td_bytes function, uint64_t end)
{
    bool is_same = td_bytes_equal(function, reach->function);
    uint64_t others_end = is_same ? reach->others_end : reach->end;
    if (end > reach->end)
        *reach = (struct reach){function, end, others_end};
    else if (!is_same)
        reach->others_end = MAX(reach->others_end, end);
    return others_end;
}

/* A compiler reuses the memory of code that it has dropped. Without times, nothing tells which
 * function a sample there was in, unless they are all tiers of the same one. */
static void place_untimed(struct td_perf_jit *jit, struct runtime *runtime)
{
    struct td_heap *heap = jit->trace->heap;
    struct td_arena names = td_arena_make(heap);
    TD_VEC(struct td_jit_code) overlaps = {0};
    struct reach reach = {0};
    TD_VEC_SORT(&runtime->untimed, compare_starts);
    for (size_t i = 0; i < runtime->untimed.count && !td_heap_exceeded(heap, 0); i++) {
        struct td_jit_code code = runtime->untimed.items[i];
        place(jit, runtime, code);
        uint64_t end = code.start + code.size;
        uint64_t others_end = extend(&reach, td_stable_function(&names, code.name), end);
        if (others_end > code.start)
            TD_VEC_PUSH(heap, &overlaps) = (struct td_jit_code){
                .start = code.start, .size = MIN(end, others_end) - code.start};
    }
    for (size_t i = 0; i < overlaps.count && !td_heap_exceeded(heap, 0); i++)
        place(jit, runtime, overlaps.items[i]);
    td_arena_free(&names);
    td_heap_release(heap, overlaps.items);
}

/* Without `perf record -k mono`, samples have the scheduler's clock, which drifts from it. */
static bool has_monotonic_order(const struct td_perf_header *header)
{
    TD_VEC_EACH(event, &header->events)
        if (event->clock != TD_CLOCK_MONOTONIC || !td_perf_has(event, TD_PERF_TIME) ||
            !event->sample_id_all)
            return false;
    return header->dialect == TD_PERF_LINUX;
}

static bool check_growth(void *trace, uint64_t packed, uint64_t unpacked, struct td_error *err)
{
    return td_trace_check_expansion(trace, packed, unpacked, err) &&
           td_trace_check_memory(trace, unpacked, err);
}

static bool parse(struct td_trace *trace, const struct td_companion *file, struct td_jit_file *out,
                  struct td_error *err)
{
    const struct td_unpack_options options = {.spool_dir = trace->options->spool_dir,
                                              .check = check_growth,
                                              .context = trace,
                                              .if_several_files = "it should be one"};
    g_autoptr(GMappedFile) content = NULL;
    if (!td_unpack_wrappers(file->bytes, &options, &content, err))
        return false;
    struct td_bytes bytes =
        content ? td_arena_copy(&trace->arena, td_mapped_bytes(content)) : file->bytes;
    td_jit_reader *read = file->kind == TD_JIT_DUMP ? td_jit_dump_read : td_jit_map_read;
    return read(trace->heap, bytes, out, err);
}

static bool read_file(struct td_perf_jit *jit, struct td_companion *file, bool can_use_times,
                      struct td_error *err)
{
    struct td_trace *trace = jit->trace;
    struct td_jit_file found;
    if (!parse(trace, file, &found, err))
        return td_fail_within(err, "%.*s", TD_BYTES_ARG(file->name));
    td_tally_add(&trace->tally, TD_Q_SKIPPED_RECORDS, file->name, found.bad_records);
    td_tally_add(&trace->tally, TD_Q_SKIPPED_BYTES, file->name, found.cut_bytes);
    file->is_used = true;

    /* Two dumps of one name are from different containers or runs, so neither replaces code. */
    struct runtime *runtime = runtime_of(jit, file->number);
    if (can_use_times && found.is_monotonic && runtime->dump_count == 1) {
        TD_VEC_EACH(code, &found.code)
            TD_VEC_PUSH(trace->heap, &jit->schedule) = (struct td_perf_jit_load){*code, runtime};
    } else {
        TD_VEC_APPEND(trace->heap, &runtime->untimed, found.code.items, found.code.count);
    }
    td_heap_release(trace->heap, found.code.items);
    return td_trace_check(trace, file->bytes.size, err);
}

static bool is_jit_file(const struct td_companion *file)
{
    return file->kind == TD_JIT_MAP || file->kind == TD_JIT_DUMP;
}

static void add_runtime(struct td_perf_jit *jit, const struct td_companion *file)
{
    struct runtime *runtime =
        td_dict_put(&jit->runtimes, td_bytes(&file->number, sizeof file->number), NULL);
    runtime->dump_count += file->kind == TD_JIT_DUMP;
    if (file->kind == TD_JIT_DUMP || !runtime->binary.path.size) {
        struct td_bytes name = td_arena_copy(&jit->trace->arena, file->name);
        runtime->binary =
            (struct td_perf_binary){.path = name, .basename = name, .addressing = TD_PERF_BY_IP};
    }
}

/* Names lie in the order of their file, which decides among loads of one time. */
static int compare_times(const void *left, const void *right)
{
    const struct td_jit_code *a = &((const struct td_perf_jit_load *)left)->code;
    const struct td_jit_code *b = &((const struct td_perf_jit_load *)right)->code;
    return a->time != b->time ? TD_COMPARE(a->time, b->time)
                              : TD_COMPARE(a->name.data, b->name.data);
}

bool td_perf_jit_read(struct td_perf_jit *jit, struct td_trace *trace,
                      const struct td_perf_header *header, struct td_perf_maps *maps,
                      struct td_error *err)
{
    *jit = (struct td_perf_jit){.trace = trace,
                                .maps = maps,
                                .runtimes = td_dict_make(trace->heap, sizeof(struct runtime))};
    maps->jit = jit;
    bool can_use_times = has_monotonic_order(header);
    TD_VEC_EACH(file, &trace->companions)
        if (is_jit_file(file))
            add_runtime(jit, file);
    TD_VEC_EACH(file, &trace->companions)
        if (is_jit_file(file) && !read_file(jit, file, can_use_times, err))
            return false;
    for (size_t i = 0; i < td_dict_count(&jit->runtimes); i++)
        place_untimed(jit, td_dict_at(&jit->runtimes, i));
    TD_VEC_SORT(&jit->schedule, compare_times);
    return td_trace_check(trace, 0, err);
}

void td_perf_jit_advance(struct td_perf_jit *jit, uint64_t time)
{
    while (jit->next < jit->schedule.count && jit->schedule.items[jit->next].code.time <= time &&
           !td_heap_exceeded(jit->trace->heap, 0)) {
        const struct td_perf_jit_load *load = &jit->schedule.items[jit->next++];
        place(jit, load->runtime, load->code);
        jit->maps->version++;
    }
}

void td_perf_jit_finish(const struct td_perf_jit *jit)
{
    for (size_t i = 0; i < td_dict_count(&jit->runtimes); i++) {
        const struct runtime *runtime = td_dict_at(&jit->runtimes, i);
        td_tally_printf(&jit->trace->tally, TD_Q_SKIPPED_RECORDS, !runtime->has_process,
                        "%.*s, of no recorded process", TD_BYTES_ARG(runtime->binary.path));
    }
}

static void attach(struct td_perf_jit *jit, struct td_space *space, struct runtime *runtime)
{
    if (!runtime)
        return;
    runtime->has_process = true;
    space->jit_code = &runtime->code;
    space->version = ++jit->maps->pool.last_stamp;
}

/* A runtime maps its dump so that the recording says whose it is. The pid in the name may be the
 * one that it has in a container. */
void td_perf_jit_mmap(struct td_perf_jit *jit, struct td_space *space, int32_t pid,
                      const struct td_perf_binary *binary)
{
    if (!td_dict_count(&jit->runtimes))
        return;
    struct td_companion file = td_companion_named(binary->basename);
    if (file.kind == TD_JIT_DUMP)
        attach(jit, space, runtime_of(jit, file.number));
    else if (!space->jit_code && binary->is_anonymous)
        attach(jit, space, runtime_of(jit, (uint32_t)pid));
}

/* The child keeps the code that its parent has now, and gets none that the parent compiles later.
 */
void td_perf_jit_fork(struct td_perf_jit *jit, struct td_space *child, int32_t pid)
{
    if (child->jit_code) {
        struct td_space *kept = TD_ARENA_NEW(&jit->maps->pool.arena, struct td_space);
        *kept = td_space_copy(child->jit_code);
        child->inherited_jit_code = kept;
        child->jit_code = NULL;
        child->version = ++jit->maps->pool.last_stamp;
    }
    attach(jit, child, runtime_of(jit, (uint32_t)pid));
}

const struct td_perf_mapping *td_perf_jit_find(const struct td_space *space, uint64_t address)
{
    const struct td_perf_mapping *own =
        space->jit_code ? td_space_find(space->jit_code, address) : NULL;
    return own || !space->inherited_jit_code ? own
                                             : td_space_find(space->inherited_jit_code, address);
}
