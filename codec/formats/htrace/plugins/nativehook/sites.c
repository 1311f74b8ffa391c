#include "codec/formats/htrace/plugins/nativehook/sites.h"

#include "codec/metrics/names.h"

#include <glib.h>

#define SITE_COLUMNS(X)  \
    X(I32, callchain_id) \
    X(TEXT, library)     \
    X(TEXT, function)
TD_TABLE(native_hook_site, TD_ROWS, SITE_COLUMNS);

/* The last is the file of the frame that the recorder makes up for an N-API call. */
static const char *const allocator_library_prefixes[] = {
    "ld-musl-", "libc.so", "libc++", "libdfmalloc", "libnative_hook", "no-napi-file-path",
};
static const char *const allocator_functions[] = {
    "malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "memalign", "mmap", "mmap64",
};

struct frame {
    const struct td_site *site;
    bool is_allocator;
};

struct td_sites {
    struct td_trace *trace;
    struct td_arena scratch;
    struct td_tally uncounted; /* text that needs cleaning is counted where its frame is stored */
    struct td_dict distinct;   /* library, NUL, function -> struct td_site */
    const struct td_site *unknown;
    TD_VEC(struct frame) frames;           /* by frame id */
    TD_VEC(const struct td_site *) chains; /* by callchain_id */
};

/* An ArkTS frame's path ends in its position: "pages/Index.ets:5:12". */
static struct td_bytes without_position(struct td_bytes path)
{
    struct td_bytes before, number;
    for (int64_t value = 0;
         td_bytes_split_last(path, ':', &before, &number) && td_parse_int(number, &value);)
        path = before;
    return path;
}

/* Without a symbol the recorder writes "FILE+0xOFFSET" or "@0xADDRESS", new in every build. */
static bool is_placeholder(struct td_bytes symbol)
{
    struct td_bytes before, number;
    uint64_t value = 0;
    return (td_bytes_split_last(symbol, '@', &before, &number) ||
            td_bytes_split_last(symbol, '+', &before, &number)) &&
           td_bytes_starts(number, "0x") && td_parse_hex(number, &value);
}

static const struct td_site *site_of(struct td_sites *sites, struct td_bytes path,
                                     struct td_bytes symbol)
{
    struct td_arena *scratch = &sites->scratch;
    if (is_placeholder(symbol))
        symbol = TD_NO_BYTES;
    struct td_bytes library = td_stable_library(
        scratch, without_position(td_clean_text(scratch, &sites->uncounted, "", path)));
    struct td_bytes function =
        td_stable_function(scratch, td_clean_text(scratch, &sites->uncounted, "", symbol));

    uint8_t *joined = td_arena_alloc(scratch, library.size + 1 + function.size);
    memcpy(joined, library.data, library.size);
    joined[library.size] = '\0';
    memcpy(joined + library.size + 1, function.data, function.size);
    struct td_site *site =
        td_dict_put(&sites->distinct, td_bytes(joined, library.size + 1 + function.size), NULL);
    *site = (struct td_site){td_bytes_head(td_dict_key(site), library.size),
                             td_bytes_skip(td_dict_key(site), library.size + 1)};
    td_arena_reset(scratch);
    return site;
}

struct td_sites *td_sites_new(struct td_trace *trace)
{
    struct td_sites *sites = TD_ARENA_NEW(&trace->arena, struct td_sites);
    *sites = (struct td_sites){.trace = trace,
                               .scratch = td_arena_make(trace->heap),
                               .uncounted = td_tally_make(trace->heap),
                               .distinct = td_dict_make(trace->heap, sizeof(struct td_site))};
    sites->unknown = site_of(sites, TD_NO_BYTES, TD_NO_BYTES);
    return sites;
}

static bool is_allocator(const struct td_site *site)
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

int32_t td_sites_frame(struct td_sites *sites, const struct td_stack_frame *frame)
{
    int32_t id = td_stacks_frame(sites->trace, frame);
    struct frame *known = &TD_VEC_AT(sites->trace->heap, &sites->frames, (size_t)id);
    if (!known->site) {
        known->site = site_of(sites, frame->path, frame->symbol);
        known->is_allocator = is_allocator(known->site);
    }
    return id;
}

int64_t td_sites_chain(struct td_sites *sites, const int32_t *frames, size_t count)
{
    int64_t id = td_stacks_chain(sites->trace, "nativehook", frames, count);
    if (id == TD_NULL)
        return id;
    const struct td_site **site = &TD_VEC_AT(sites->trace->heap, &sites->chains, (size_t)id);
    if (!*site) {
        size_t depth = count - 1;
        while (depth && sites->frames.items[frames[depth]].is_allocator)
            depth--;
        *site = sites->frames.items[frames[depth]].site;
        TD_ADD_ROW(sites->trace, native_hook_site, .callchain_id = id, .library = (*site)->library,
                   .function = (*site)->function);
    }
    return id;
}

const struct td_site *td_sites_of(const struct td_sites *sites, int64_t callchain_id)
{
    return callchain_id == TD_NULL ? sites->unknown : sites->chains.items[callchain_id];
}
