#include "store/stack_model.h"

#include "base/map.h"
#include "codec/model/stacks/sites.h"
#include "store/array.h"

/* A named frame of perf gets its label back, in case that better symbols take the name away. */
static const char frames_sql[] =
    "SELECT layout, frame_id, ip, is_kernel, path, build_id, file_offset, file_id, symbol_id,"
    " vaddr_in_file, offset_to_vaddr, anchor, anchor_offset, function,"
    " CASE WHEN function IS NULL THEN name WHEN symbol_offset IS NULL AND NOT is_embedded"
    "  THEN split_part(path, '/', -1) || '+0x' || to_hex(file_offset) END,"
    " symbol_offset, is_return_address, is_embedded, inlined, line, source_file"
    " FROM store.any_frame WHERE trace_id = $1 ORDER BY layout, frame_id";
enum {
    FRAME_LAYOUT,
    FRAME_ID,
    IP,
    IS_KERNEL,
    PATH,
    BUILD_ID,
    FILE_OFFSET,
    FILE_ID,
    SYMBOL_ID,
    VADDR,
    DISTANCE,
    ANCHOR,
    ANCHOR_OFFSET,
    FUNCTION,
    LABEL,
    SYMBOL_OFFSET,
    IS_RETURN_ADDRESS,
    IS_EMBEDDED,
    INLINED,
    LINE,
    SOURCE_FILE
};

static const char stacks_sql[] = "SELECT source, callchain_id, layout, frame_ids, cut_short"
                                 " FROM store.any_stack WHERE trace_id = $1 ORDER BY callchain_id";
static const char samples_sql[] =
    "SELECT source, callchain_id, event, process, thread, period, samples"
    " FROM store.any_weight WHERE trace_id = $1 ORDER BY row_number";
enum {
    SOURCE,
    CALLCHAIN_ID,
    STACK_LAYOUT, /* of stacks */
    FRAME_IDS,
    CUT_SHORT,
    EVENT = STACK_LAYOUT, /* of samples */
    PROCESS,
    THREAD,
    PERIOD,
    SAMPLES
};

static const char allocations_sql[] =
    "SELECT process, kind, callchain_id, allocated_bytes, allocated_count, live_bytes, live_count"
    " FROM store.allocation_row WHERE trace_id = $1";
enum {
    ALLOCATOR,
    KIND,
    ALLOCATING_STACK,
    ALLOCATED_BYTES,
    ALLOCATED_COUNT,
    LIVE_BYTES,
    LIVE_COUNT
};

/* A location as it is stored. It enters the model with the first stack that uses it. */
struct stored {
    struct td_location location;
    TD_VEC(struct td_line) lines;
    bool role_is_unknown;           /* format 1 did not tell return addresses apart */
    struct td_location *entered[2]; /* by is_return_address */
};

struct reader {
    struct td_stacks *stacks;
    struct td_heap *heap;
    struct td_map by_frame; /* layout, frame id -> struct stored *; none for an inlined frame */
    struct stored *latest;
    TD_VEC(struct stored *) path;
    TD_VEC(int32_t) locations;
    bool is_broken;
};

static bool flag(const PGresult *row, int column)
{
    return *PQgetvalue(row, 0, column) == 't';
}

static int64_t nullable(const PGresult *row, int column)
{
    return PQgetisnull(row, 0, column) ? TD_NULL : td_db_int(row, 0, column);
}

static struct td_bytes text(struct reader *reader, const PGresult *row, int column)
{
    return td_stacks_text(reader->stacks, td_db_bytes(row, 0, column));
}

static enum td_recorder recorder_of(const PGresult *row)
{
    for (unsigned recorder = 0; recorder < TD_RECORDER_COUNT; recorder++)
        if (g_str_equal(td_recorder_names[recorder], PQgetvalue(row, 0, SOURCE)))
            return recorder;
    return TD_RECORDER_COUNT;
}

static struct td_location location_of(struct reader *reader, const PGresult *row)
{
    return (struct td_location){.mapping =
                                    td_stacks_mapping(reader->stacks, td_db_bytes(row, 0, PATH),
                                                      td_db_bytes(row, 0, BUILD_ID)),
                                .ip = (uint64_t)nullable(row, IP),
                                .file_offset = nullable(row, FILE_OFFSET),
                                .is_kernel = flag(row, IS_KERNEL),
                                .is_return_address = flag(row, IS_RETURN_ADDRESS),
                                .has_anchor = !PQgetisnull(row, 0, ANCHOR),
                                .anchor = (enum td_anchor)td_db_int(row, 0, ANCHOR),
                                .anchor_offset = (uint64_t)td_db_int(row, 0, ANCHOR_OFFSET),
                                .name = text(reader, row, FUNCTION),
                                .is_embedded = flag(row, IS_EMBEDDED),
                                .vaddr = (uint64_t)td_db_int(row, 0, VADDR),
                                .distance = (uint64_t)td_db_int(row, 0, DISTANCE),
                                .label = text(reader, row, LABEL),
                                .file_id = (int32_t)td_db_int(row, 0, FILE_ID),
                                .symbol_id = (int32_t)td_db_int(row, 0, SYMBOL_ID),
                                .symbol_offset = nullable(row, SYMBOL_OFFSET)};
}

static void read_frame(void *context, const PGresult *row)
{
    struct reader *reader = context;
    if (!flag(row, INLINED) || !reader->latest) {
        reader->latest = TD_ARENA_NEW(&reader->stacks->trace->arena, struct stored);
        reader->latest->location = location_of(reader, row);
        reader->latest->role_is_unknown = PQgetisnull(row, 0, IS_RETURN_ADDRESS);
        *(struct stored **)td_map_put(&reader->by_frame, (uint64_t)td_db_int(row, 0, FRAME_LAYOUT),
                                      (uint64_t)td_db_int(row, 0, FRAME_ID)) = reader->latest;
    }
    struct td_line line = {text(reader, row, FUNCTION), text(reader, row, SOURCE_FILE),
                           td_db_int(row, 0, LINE)};
    if (flag(row, INLINED) || line.file.data || line.line) {
        if (flag(row, INLINED) && !reader->latest->lines.count)
            TD_VEC_PUSH(reader->heap, &reader->latest->lines) = (struct td_line){0};
        TD_VEC_PUSH(reader->heap, &reader->latest->lines) = line;
    }
}

/* `callee` is NULL for a leaf. The kernel can be entered at any instruction. */
static int32_t enter(struct reader *reader, enum td_recorder recorder, struct stored *stored,
                     const struct stored *callee)
{
    bool is_return_address = stored->location.is_return_address;
    if (stored->role_is_unknown && stored->location.mapping->build_id.size)
        is_return_address = callee && callee->location.is_kernel == stored->location.is_kernel;
    struct td_location **location = &stored->entered[is_return_address];
    if (!*location) {
        uintptr_t key = (uintptr_t)location;
        bool added = false;
        *location = td_stacks_locate(reader->stacks, recorder, td_bytes(&key, sizeof key), &added);
        **location = stored->location;
        (*location)->recorder = recorder;
        (*location)->is_return_address = is_return_address;
        (*location)->lines = stored->lines.items;
        (*location)->line_count = stored->lines.count;
    }
    return td_location_id(*location);
}

static void read_stack(void *context, const PGresult *row)
{
    struct reader *reader = context;
    reader->path.count = reader->locations.count = 0;
    const char *ids = PQgetvalue(row, 0, FRAME_IDS);
    for (int64_t id = 0, layout = td_db_int(row, 0, STACK_LAYOUT); td_array_next_int(&ids, &id);) {
        struct stored **stored = td_map_find(&reader->by_frame, (uint64_t)layout, (uint64_t)id);
        if (stored)
            TD_VEC_PUSH(reader->heap, &reader->path) = *stored;
    }
    enum td_recorder recorder = recorder_of(row);
    struct stored **path = reader->path.items;
    for (size_t i = 0; i < reader->path.count; i++)
        TD_VEC_PUSH(reader->heap, &reader->locations) =
            enter(reader, recorder, path[i], i + 1 < reader->path.count ? path[i + 1] : NULL);

    /* Each is its own owner: stored stacks are distinct, even if their locations are equal. */
    int64_t id = td_db_int(row, 0, CALLCHAIN_ID);
    struct td_stack stack = {recorder, (int32_t)id, flag(row, CUT_SHORT), reader->locations.items,
                             reader->locations.count};
    reader->is_broken |=
        td_stacks_add(reader->stacks, &stack) != id || recorder == TD_RECORDER_COUNT;
}

bool td_store_read_stacks(PGconn *db, const char *trace_id, struct td_trace *trace,
                          struct td_error *err)
{
    struct reader reader = {.stacks = td_stacks_of(trace),
                            .heap = trace->heap,
                            .by_frame = td_map_make(trace->heap, sizeof(struct stored *))};
    return td_db_each_row(db, frames_sql, TD_PARAMS(trace_id), read_frame, &reader, err) &&
           td_db_each_row(db, stacks_sql, TD_PARAMS(trace_id), read_stack, &reader, err) &&
           td_trace_check_memory(trace, 0, err) &&
           (!reader.is_broken ||
            td_fail(err, TD_E_MALFORMED, "its stored stacks are incomplete; reload it"));
}

static void read_samples(void *stacks, const PGresult *row)
{
    td_stacks_add_samples(
        stacks, (struct td_sampled_stack){recorder_of(row),
                                          td_db_bytes(row, 0, EVENT),
                                          td_db_bytes(row, 0, PROCESS),
                                          td_db_bytes(row, 0, THREAD),
                                          nullable(row, CALLCHAIN_ID),
                                          {td_db_int(row, 0, PERIOD), td_db_int(row, 0, SAMPLES)}});
}

/* NULL stands for what is beyond a bigint. */
static td_sum sum_of(const PGresult *row, int column)
{
    return PQgetisnull(row, 0, column) ? (td_sum)UINT64_MAX : td_db_int(row, 0, column);
}

static void read_allocations(void *stacks, const PGresult *row)
{
    struct td_usage usage = {sum_of(row, ALLOCATED_BYTES), sum_of(row, ALLOCATED_COUNT),
                             sum_of(row, LIVE_BYTES), sum_of(row, LIVE_COUNT)};
    td_sites_add(stacks, (struct td_allocating_stack){td_db_bytes(row, 0, ALLOCATOR),
                                                      (uint16_t)td_db_int(row, 0, KIND),
                                                      nullable(row, ALLOCATING_STACK), usage});
}

bool td_store_read_sums(PGconn *db, const char *trace_id, struct td_trace *trace,
                        struct td_error *err)
{
    struct td_stacks *stacks = td_stacks_of(trace);
    return td_db_each_row(db, samples_sql, TD_PARAMS(trace_id), read_samples, stacks, err) &&
           td_db_each_row(db, allocations_sql, TD_PARAMS(trace_id), read_allocations, stacks,
                          err) &&
           td_trace_check_memory(trace, 0, err);
}
