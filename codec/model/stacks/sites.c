#include "codec/model/stacks/sites.h"

#include "codec/metrics/jit_names.h"
#include "codec/metrics/names.h"
#include "codec/model/stacks/stages.h"

#include <glib.h>

#define SITE_COLUMNS(X)  \
    X(I32, callchain_id) \
    X(TEXT, library)     \
    X(TEXT, function)
TD_TABLE(native_hook_site, TD_ROWS, SITE_COLUMNS);

#define SUM_COLUMNS(X)  \
    TD_USAGE_COLUMNS(X) \
    X(TEXT, library)    \
    X(TEXT, function)
TD_TABLE(allocation_site, TD_BUNDLES, SUM_COLUMNS);

#define INPUT_COLUMNS(X) \
    TD_USAGE_COLUMNS(X)  \
    X(I32, callchain_id)
TD_TABLE(allocation_stack, TD_BLOCKS, INPUT_COLUMNS);

#define OTHER_NAME "[other]"

/* The last is the file of the frame that the recorder makes up for an N-API call. */
static const char *const allocator_library_prefixes[] = {
    "ld-musl-", "libc.so", "libc++", "libdfmalloc", "libnative_hook", "no-napi-file-path",
};
static const char *const allocator_functions[] = {
    "malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "memalign", "mmap", "mmap64",
};

/* One per distinct pair of names. */
struct site {
    struct td_bytes library, function;
    bool is_allocator;
};

struct sites {
    struct td_stacks *stacks;
    struct td_arena scratch;
    struct td_tally uncounted; /* text that needs cleaning is counted where its frame is stored */
    struct td_dict distinct;   /* library, NUL, function -> struct site */
    TD_VEC(const struct site *) of_location, of_stack;
};

struct site_sum {
    struct td_bytes process; /* from td_stacks_text */
    uint16_t kind;
    const struct site *site;
    struct td_usage usage;
    bool is_kept;
};

int64_t td_sum_cell(struct td_trace *trace, const char *subject, td_sum sum)
{
    return td_trace_quantity(trace, subject, (uint64_t)MIN(sum, (td_sum)UINT64_MAX));
}

void td_usage_add(struct td_usage *sum, struct td_usage more)
{
    sum->allocated_bytes += more.allocated_bytes;
    sum->allocated_count += more.allocated_count;
    sum->live_bytes += more.live_bytes;
    sum->live_count += more.live_count;
}

void td_sites_add(struct td_stacks *stacks, struct td_allocating_stack allocating)
{
    allocating.process = td_stacks_text(stacks, allocating.process);
    TD_VEC_PUSH(stacks->trace->heap, &stacks->allocating) = allocating;
}

bool td_sites_may_change(const struct td_stacks *stacks)
{
    for (size_t i = 0; i < td_dict_count(&stacks->locations); i++) {
        const struct td_location *location = td_stacks_location(stacks, i);
        if (location->recorder == TD_RECORDER_NATIVEHOOK && td_location_can_be_looked_up(location))
            return true;
    }
    return false;
}

void td_sites_write_input(struct td_stacks *stacks)
{
    if (!stacks->allocating.count || !td_sites_may_change(stacks))
        return;
    TD_VEC_EACH(input, &stacks->allocating)
        TD_ADD_ROW(stacks->trace, allocation_stack, .process = input->process, .kind = input->kind,
                   .callchain_id = input->callchain_id,
                   TD_USAGE_CELLS(stacks->trace, allocation_stack, input->usage));
}

static bool is_allocator(const struct site *site)
{
    for (size_t i = 0; i < G_N_ELEMENTS(allocator_library_prefixes); i++)
        if (td_bytes_starts(site->library, allocator_library_prefixes[i]))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(allocator_functions); i++)
        if (td_bytes_is(site->function, allocator_functions[i]))
            return true;
    /* The standard containers are compiled into their user's library. */
    return td_bytes_starts(site->function, "operator new") ||
           td_bytes_starts(site->function, "std::") ||
           td_bytes_starts(site->function, "void std::") ||
           td_bytes_starts(site->function, "void* std::");
}

static const struct site *site_of(struct sites *sites, struct td_bytes path, struct td_bytes symbol)
{
    struct td_arena *scratch = &sites->scratch;
    struct td_bytes library = td_stable_library(
        scratch, td_without_position(td_clean_text(scratch, &sites->uncounted, "", path)));
    struct td_bytes function =
        td_stable_function(scratch, td_clean_text(scratch, &sites->uncounted, "", symbol));

    uint8_t *joined = td_arena_alloc(scratch, library.size + 1 + function.size);
    memcpy(joined, library.data, library.size);
    joined[library.size] = '\0';
    memcpy(joined + library.size + 1, function.data, function.size);
    struct site *site =
        td_dict_put(&sites->distinct, td_bytes(joined, library.size + 1 + function.size), NULL);
    *site = (struct site){td_bytes_head(td_dict_key(site), library.size),
                          td_bytes_skip(td_dict_key(site), library.size + 1), false};
    site->is_allocator = is_allocator(site);
    td_arena_reset(scratch);
    return site;
}

/* Its innermost function outside the allocator, or else its outermost. Most of the standard
 * library is only ever seen inlined, and has more kinds of name than is_allocator knows, whose
 * choice is part of released metrics' names. */
static const struct site *site_of_location(struct sites *sites, size_t id)
{
    const struct site **site = &TD_VEC_AT(sites->stacks->trace->heap, &sites->of_location, id);
    if (*site)
        return *site;
    const struct td_location *location = td_stacks_location(sites->stacks, id);
    for (size_t frame = td_location_frames(location); frame--;) {
        struct td_bytes function = td_location_function(location, frame);
        if (frame && td_is_standard_function(function))
            continue;
        *site = site_of(sites, location->mapping->path, function);
        if (!(*site)->is_allocator)
            break;
    }
    return *site;
}

static void find_sites(struct sites *sites)
{
    struct td_trace *trace = sites->stacks->trace;
    TD_VEC_PUSH(trace->heap, &sites->of_stack) = site_of(sites, TD_NO_BYTES, TD_NO_BYTES);
    for (size_t id = 1; id <= td_stacks_count(sites->stacks, TD_RECORDER_NATIVEHOOK); id++) {
        struct td_stack stack = td_stacks_at(sites->stacks, TD_RECORDER_NATIVEHOOK, (int64_t)id);
        const struct site *site = sites->of_stack.items[0];
        if (stack.recorder == TD_RECORDER_NATIVEHOOK) {
            do
                site = site_of_location(sites, (size_t)stack.locations[--stack.depth]);
            while (stack.depth && site->is_allocator);
            TD_ADD_ROW(trace, native_hook_site, .callchain_id = (int64_t)id,
                       .library = site->library, .function = site->function);
        }
        TD_VEC_PUSH(trace->heap, &sites->of_stack) = site;
    }
}

static void add_sum(struct td_dict *sums, struct site_sum more)
{
    uintptr_t key[] = {(uintptr_t)more.process.data, more.kind, (uintptr_t)more.site};
    bool added = false;
    struct site_sum *sum = td_dict_put(sums, td_bytes(key, sizeof key), &added);
    if (added)
        *sum = more;
    else
        td_usage_add(&sum->usage, more.usage);
}

/* Equal sizes go by name, so that every mode and every run keeps the same sites. */
static int compare_names(const struct site_sum *a, const struct site_sum *b)
{
    int order = td_bytes_compare(a->process, b->process);
    if (!order)
        order = td_bytes_compare(a->site->library, b->site->library);
    return order ? order : td_bytes_compare(a->site->function, b->site->function);
}

static int most_allocated_first(const void *left, const void *right)
{
    const struct site_sum *a = left, *b = right;
    int order = TD_COMPARE(b->usage.allocated_bytes, a->usage.allocated_bytes);
    if (!order)
        order = TD_COMPARE(a->kind, b->kind);
    return order ? order : compare_names(a, b);
}

static int most_live_first(const void *left, const void *right)
{
    const struct site_sum *a = left, *b = right;
    int order = TD_COMPARE(b->usage.live_bytes, a->usage.live_bytes);
    return order ? order : most_allocated_first(a, b);
}

typedef TD_VEC(struct site_sum) site_sums;

static void keep_first(struct td_heap *heap, site_sums *sums,
                       int (*compare)(const void *, const void *))
{
    TD_VEC(size_t) seen = {0}; /* by kind */
    TD_VEC_SORT(sums, compare);
    TD_VEC_EACH(sum, sums)
        sum->is_kept |= TD_VEC_AT(heap, &seen, (size_t)sum->kind)++ < TD_MAX_SITES;
}

static void write_sums(struct td_trace *trace, const struct td_dict *by_name)
{
    site_sums sums = {0};
    for (size_t i = 0; i < td_dict_count(by_name); i++)
        TD_VEC_PUSH(trace->heap, &sums) = *(struct site_sum *)td_dict_at(by_name, i);
    keep_first(trace->heap, &sums, most_allocated_first);
    keep_first(trace->heap, &sums, most_live_first);

    const struct site other = {td_str(OTHER_NAME), td_str(OTHER_NAME), false};
    struct td_dict rows = td_dict_make(trace->heap, sizeof(struct site_sum));
    TD_VEC_EACH(sum, &sums) {
        if (!sum->is_kept)
            sum->site = &other;
        add_sum(&rows, *sum);
    }
    for (size_t i = 0; i < td_dict_count(&rows); i++) {
        const struct site_sum *sum = td_dict_at(&rows, i);
        TD_ADD_ROW(trace, allocation_site, .process = sum->process, .kind = sum->kind,
                   .library = sum->site->library, .function = sum->site->function,
                   TD_USAGE_CELLS(trace, allocation_site, sum->usage));
    }
}

void td_sites_write(struct td_stacks *stacks)
{
    struct td_heap *heap = stacks->trace->heap;
    struct sites sites = {.stacks = stacks,
                          .scratch = td_arena_make(heap),
                          .uncounted = td_tally_make(heap),
                          .distinct = td_dict_make(heap, sizeof(struct site))};
    find_sites(&sites);
    struct td_dict sums = td_dict_make(heap, sizeof(struct site_sum));
    TD_VEC_EACH(input, &stacks->allocating) {
        size_t id = (size_t)MAX(input->callchain_id, 0);
        add_sum(&sums,
                (struct site_sum){.process = input->process,
                                  .kind = input->kind,
                                  .site = sites.of_stack.items[id < sites.of_stack.count ? id : 0],
                                  .usage = input->usage});
    }
    write_sums(stacks->trace, &sums);
}
