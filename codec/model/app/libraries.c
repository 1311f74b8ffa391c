#include "codec/model/app/libraries.h"

#define LIBRARY_LOAD_COLUMNS(X) \
    X(I64, ts)                  \
    X(I64, dur)                 \
    X(I64, itid)                \
    X(I64, ipid)                \
    X(TEXT, library)            \
    X(I32, depth)
TD_TABLE(library_load, TD_BLOCKS, LIBRARY_LOAD_COLUMNS);

#define LOAD_MARK "dlopen:"

struct load {
    struct td_libraries *libraries;
    int32_t depth;
};

struct td_libraries {
    struct td_trace *trace;
    TD_VEC(int32_t) open_loads; /* by thread index */
};

struct td_libraries *td_libraries_new(struct td_trace *trace)
{
    struct td_libraries *libraries = TD_ARENA_NEW(&trace->arena, struct td_libraries);
    libraries->trace = trace;
    return libraries;
}

static void write_load(void *watcher, const struct td_slice *slice, int64_t end_ts)
{
    struct load *load = watcher;
    struct td_trace *trace = load->libraries->trace;
    struct td_bytes before, library = TD_NO_BYTES;
    td_bytes_split(slice->name, LOAD_MARK, &before, &library);
    TD_ADD_ROW(trace, library_load, .ts = slice->ts, .dur = td_duration(slice->ts, end_ts),
               .itid = slice->thread->itid, .ipid = td_process_id(slice->thread->process),
               .library = td_bytes_trim(library), .depth = load->depth);
    load->libraries->open_loads.items[slice->thread->index]--;
    td_heap_release(trace->heap, load);
}

bool td_libraries_begin(struct td_libraries *libraries, struct td_slice *slice)
{
    if (!td_bytes_contains(slice->name, LOAD_MARK))
        return false;
    struct td_heap *heap = libraries->trace->heap;
    struct load *load = td_heap_zeroed(heap, sizeof *load);
    load->libraries = libraries;
    load->depth = TD_VEC_AT(heap, &libraries->open_loads, slice->thread->index)++;
    slice->on_close = write_load;
    slice->watcher = load;
    return true;
}
