#include "codec/formats/perfetto/profiles/callstacks.h"

#include "base/map.h"
#include "base/wire.h"
#include "codec/core/unpack.h"
#include "codec/formats/perfetto/profiles/modules.h"

#include <glib.h>
#include <inttypes.h>
#include <perfetto_profiles.pb-c.h>

/* Fields of InternedData. */
enum table {
    FUNCTION_NAMES = 5,
    FRAMES = 6,
    CALLSTACKS = 7,
    BUILD_IDS = 16,
    MAPPING_PATHS = 17,
    SOURCE_PATHS = 18,
    MAPPINGS = 19,
    TABLE_END,
};

/* Which field of a ProfilePacket holds the same. All texts share one. */
static const uint32_t field_in_packet[TABLE_END] = {
    [FUNCTION_NAMES] = 1, [BUILD_IDS] = 1,  [MAPPING_PATHS] = 1,
    [FRAMES] = 2,         [CALLSTACKS] = 3, [MAPPINGS] = 4,
};

enum {
    LAST_TABLE_IN_PACKET = 4,
    ERROR_FRAME = -1, /* in place of a location */
    LONGEST_PATH = 4096,
};

struct mapping {
    const struct td_mapping *file;
    uint64_t load_bias;
    uint64_t elf_start; /* where the ELF file would begin in memory; 0 if unknown */
};

/* What an interned entry has become. */
union memo {
    struct td_bytes text;
    struct mapping mapping;
    int32_t location;
    struct td_callstack stack;
};

struct td_callstacks {
    struct td_trace *trace;
    const struct td_packets *packets;
    enum td_recorder recorder;
    struct td_stacks *stacks;
    struct td_modules *modules;
    struct td_scratch scratch;
    /* A scope is where an id has one meaning: an incremental state, or a dump with own tables. */
    struct td_map dump_scopes; /* state -> the scope of such a dump, while it is under way */
    uint64_t last_scope;
    struct td_map in_packets; /* scope and field, iid -> the entry's bytes */
    struct td_map memos;      /* scope and table, iid -> union memo */
    TD_VEC(int32_t) locations;

    /* Of the look-up under way. After an error every entry is taken as undefined. */
    uint32_t state;
    uint64_t scope;
    struct td_error error;
};

typedef union memo maker(struct td_callstacks *callstacks, enum table table, uint64_t iid);

struct td_callstacks *td_callstacks_new(struct td_trace *trace, struct td_packets *packets,
                                        enum td_recorder recorder, struct td_error *err)
{
    struct td_callstacks *callstacks = TD_ARENA_NEW(&trace->arena, struct td_callstacks);
    *callstacks =
        (struct td_callstacks){.trace = trace,
                               .packets = packets,
                               .recorder = recorder,
                               .stacks = td_stacks_of(trace),
                               .modules = td_modules_read(trace, packets, err),
                               .scratch = td_scratch_make(trace),
                               .dump_scopes = td_map_make(trace->heap, sizeof(uint64_t)),
                               .last_scope = UINT32_MAX, /* above every state */
                               .in_packets = td_map_make(trace->heap, sizeof(struct td_bytes)),
                               .memos = td_map_make(trace->heap, sizeof(union memo))};
    return callstacks->modules ? callstacks : NULL;
}

static uint64_t key_of(uint64_t scope, uint32_t table)
{
    return scope * TABLE_END + table;
}

static uint64_t dump_scope(struct td_callstacks *callstacks, uint32_t state)
{
    uint64_t *scope = td_map_put(&callstacks->dump_scopes, state, 0);
    if (!*scope)
        *scope = ++callstacks->last_scope;
    return *scope;
}

void td_callstacks_add_tables(struct td_callstacks *callstacks, const struct td_packet *packet)
{
    struct td_reader in = td_reader(packet->body);
    for (struct td_field field;
         !td_heap_exceeded(callstacks->trace->heap, 0) && td_next_field(&in, &field);) {
        uint32_t number = td_field_number(&field);
        if (number > LAST_TABLE_IN_PACKET || !field.bytes.size)
            continue;
        uint64_t key = key_of(dump_scope(callstacks, packet->state), number);
        uint64_t iid = td_interned_id(field.bytes);
        *(struct td_bytes *)td_map_put(&callstacks->in_packets, key, iid) = field.bytes;
    }
}

void td_callstacks_end_dump(struct td_callstacks *callstacks, const struct td_packet *packet)
{
    uint64_t *scope = td_map_find(&callstacks->dump_scopes, packet->state, 0);
    if (scope)
        td_map_remove(&callstacks->dump_scopes, scope);
}

static struct td_bytes entry_of(const struct td_callstacks *callstacks, enum table table,
                                uint64_t iid)
{
    const struct td_bytes *own = td_map_find(
        &callstacks->in_packets, key_of(callstacks->scope, field_in_packet[table]), iid);
    return own ? *own : td_packets_interned(callstacks->packets, callstacks->state, table, iid);
}

/* NULL if it is undefined. */
static const void *message_of(struct td_callstacks *callstacks, enum table table, uint64_t iid,
                              const ProtobufCMessageDescriptor *type)
{
    struct td_bytes entry = entry_of(callstacks, table, iid);
    if (!entry.data || callstacks->error.code != TD_OK ||
        !td_trace_check_memory(callstacks->trace, 0, &callstacks->error))
        return NULL;
    return td_unpack_uncounted(&callstacks->scratch, type, entry, &callstacks->error);
}

static union memo recall(struct td_callstacks *callstacks, enum table table, uint64_t iid,
                         maker *make)
{
    uint64_t key = key_of(callstacks->scope, table);
    const union memo *known = td_map_find(&callstacks->memos, key, iid);
    if (known)
        return *known;
    union memo made = make(callstacks, table, iid);
    return *(union memo *)td_map_put(&callstacks->memos, key, iid) = made;
}

static union memo make_text(struct td_callstacks *callstacks, enum table table, uint64_t iid)
{
    const Profiles__Text *entry = message_of(callstacks, table, iid, &profiles__text__descriptor);
    struct td_bytes text = entry ? td_pb(entry->text) : TD_NO_BYTES;
    return (union memo){.text = table == FUNCTION_NAMES
                                    ? td_modules_function(callstacks->modules, text)
                                    : td_stacks_text(callstacks->stacks, text)};
}

static struct td_bytes text_of(struct td_callstacks *callstacks, enum table table, uint64_t iid)
{
    return recall(callstacks, table, iid, make_text).text;
}

static union memo make_mapping(struct td_callstacks *callstacks, enum table table, uint64_t iid)
{
    const Profiles__Mapping *entry =
        message_of(callstacks, table, iid, &profiles__mapping__descriptor);
    if (!entry)
        return (union memo){.mapping.file =
                                td_stacks_mapping(callstacks->stacks, TD_NO_BYTES, TD_NO_BYTES)};
    g_autoptr(GString) path = g_string_new("");
    for (size_t i = 0; i < entry->n_path_ids && path->len < LONGEST_PATH; i++) {
        struct td_bytes part =
            td_bytes_head(text_of(callstacks, MAPPING_PATHS, entry->path_ids[i]), LONGEST_PATH);
        g_string_append(path, td_bytes_starts(part, "/") ? "" : "/");
        g_string_append_len(path, (const char *)part.data, (gssize)part.size);
    }
    struct mapping mapping = {
        .file = td_modules_mapping(callstacks->modules, td_bytes(path->str, path->len),
                                   text_of(callstacks, BUILD_IDS, entry->build_id_id)),
        /* The unwinder's word for a file that it has not read as ELF. */
        .load_bias = entry->load_bias == INT64_MAX ? 0 : entry->load_bias,
        .elf_start =
            entry->has_exact_offset ? entry->start - entry->exact_offset + entry->start_offset : 0};
    return (union memo){.mapping = mapping};
}

static void name_location(struct td_callstacks *callstacks, struct td_location *location,
                          uint64_t rel_pc, struct td_line own)
{
    struct td_arena *arena = &callstacks->trace->arena;
    struct td_module_lines found = td_modules_lines(callstacks->modules, location->mapping, rel_pc);
    if (!found.count && own.file.size) {
        struct td_line *line = TD_ARENA_NEW(arena, struct td_line);
        *line = own;
        found = (struct td_module_lines){line, 1};
    }
    location->lines = found.lines;
    location->line_count = found.count;
    location->name = found.count ? found.lines[0].function : own.function;
    location->is_embedded = location->name.data != NULL;
    struct td_bytes file = location->mapping->path, folder;
    td_bytes_split_last(file, '/', &folder, &file);
    if (location->is_embedded)
        location->vaddr = rel_pc; /* where the function starts is not recorded */
    else if (callstacks->recorder == TD_RECORDER_PERF) /* a heap's would not count as unresolved */
        location->label = td_arena_printf(arena, "%.*s%s0x%" PRIx64, TD_BYTES_ARG(file),
                                          file.size ? "+" : "@", rel_pc);
}

/* The unwinder has moved a caller's address into its call, so none is a return address. */
static int32_t locate(struct td_callstacks *callstacks, struct mapping mapping, uint64_t rel_pc,
                      struct td_line own)
{
    uint64_t offset = rel_pc - mapping.load_bias;
    uint64_t key[] = {(uintptr_t)mapping.file,      mapping.elf_start,        offset,
                      (uintptr_t)own.function.data, (uintptr_t)own.file.data, (uint64_t)own.line};
    bool added = false;
    struct td_location *location = td_stacks_locate(callstacks->stacks, callstacks->recorder,
                                                    td_bytes(key, sizeof key), &added);
    if (added) {
        location->mapping = mapping.file;
        location->ip = mapping.elf_start + offset;
        location->is_kernel = td_bytes_is(mapping.file->path, TD_KERNEL_PATH);
        location->has_anchor = mapping.file->path.size && !location->is_kernel;
        location->file_offset = location->has_anchor ? (int64_t)offset : TD_NULL;
        location->anchor = TD_FROM_FILE_START;
        location->anchor_offset = offset;
        name_location(callstacks, location, rel_pc, own);
    }
    return td_location_id(location);
}

static union memo make_frame(struct td_callstacks *callstacks, enum table table, uint64_t iid)
{
    static const Profiles__Frame undefined = PROFILES__FRAME__INIT;
    const Profiles__Frame *frame = message_of(callstacks, table, iid, &profiles__frame__descriptor);
    if (!frame) {
        td_trace_count(callstacks->trace, TD_Q_UNRESOLVED_FRAMES, "undefined frame id", 1);
        frame = &undefined;
    }
    struct mapping mapping = recall(callstacks, MAPPINGS, frame->mapping_id, make_mapping).mapping;
    struct td_line own = {text_of(callstacks, FUNCTION_NAMES, frame->function_name_id),
                          text_of(callstacks, SOURCE_PATHS, frame->source_path_id), frame->line};
    /* Where unwinding failed, the recorder makes up a caller. Android 10 gives it a file. */
    struct td_bytes path = mapping.file->path;
    if (td_bytes_starts(own.function, "ERROR ") && (!path.size || td_bytes_is(path, "/ERROR")))
        return (union memo){.location = ERROR_FRAME};
    return (union memo){.location = locate(callstacks, mapping, frame->rel_pc, own)};
}

static union memo make_stack(struct td_callstacks *callstacks, enum table table, uint64_t iid)
{
    struct td_trace *trace = callstacks->trace;
    td_arena_reset(&callstacks->scratch.arena);
    const Profiles__Callstack *entry =
        message_of(callstacks, table, iid, &profiles__callstack__descriptor);
    if (!entry)
        td_trace_count(trace, TD_Q_UNRESOLVED_FRAMES, "undefined stack id", 1);
    if (!entry || !td_trace_check_depth(trace, entry->n_frame_ids, &callstacks->error))
        return (union memo){.stack.callchain_id = TD_NULL};

    struct td_stack stack = {.recorder = callstacks->recorder};
    size_t with_inlined = 0;
    callstacks->locations.count = 0;
    for (size_t i = 0; i < entry->n_frame_ids; i++) {
        int32_t location = recall(callstacks, FRAMES, entry->frame_ids[i], make_frame).location;
        stack.cut_short |= location == ERROR_FRAME;
        if (location == ERROR_FRAME)
            continue;
        TD_VEC_PUSH(trace->heap, &callstacks->locations) = location;
        with_inlined +=
            td_location_frames(td_stacks_location(callstacks->stacks, (size_t)location));
    }
    if (!td_trace_check_depth(trace, with_inlined, &callstacks->error))
        return (union memo){.stack.callchain_id = TD_NULL};
    stack.locations = callstacks->locations.items;
    stack.depth = callstacks->locations.count;
    return (union memo){.stack = {td_stacks_add(callstacks->stacks, &stack), stack.cut_short}};
}

bool td_callstacks_find(struct td_callstacks *callstacks, const struct td_packet *packet,
                        uint64_t iid, struct td_callstack *found, struct td_error *err)
{
    const uint64_t *of_dump = td_map_find(&callstacks->dump_scopes, packet->state, 0);
    callstacks->state = packet->state;
    callstacks->scope = of_dump ? *of_dump : packet->state;
    *found = recall(callstacks, CALLSTACKS, iid, make_stack).stack;
    if (callstacks->error.code == TD_OK)
        return true;
    *err = callstacks->error;
    return false;
}
