#include "codec/formats/htrace/plugins/nativehook/dictionary.h"

#include "base/map.h"
#include "codec/formats/htrace/plugins/nativehook/offline.h"

/* The top 24 bits of a stack's entry can mark it as something other than a native frame. */
enum {
    MARK_SHIFT = 40,
    JS_MARK = 0xFFFFFE,   /* the rest is a frame's id */
    SIZE_MARK = 0xFFFFFF, /* the rest is a size, by which statistics keep stacks apart */
};

enum table {
    SYMBOLS,
    PATHS,
    THREAD_NAMES,
    FRAMES,
    STACKS,
    TABLE_COUNT,
};

struct frame {
    struct td_reported_frame given;
    uint32_t symbol_id, path_id; /* 0 if the text is given */
    bool is_resolved;
    int32_t id;
};

struct stack {
    uint64_t *entries; /* innermost first; NULL once resolved */
    size_t count;
    bool has_addresses; /* otherwise frame ids */
    struct td_space mappings;
    int64_t callchain_id;
};

struct td_hook_dictionary {
    struct td_trace *trace;
    struct td_stacks *stacks;
    bool has_return_addresses;
    struct td_offline *offline;
    struct td_map tables[TABLE_COUNT]; /* pid, id -> struct td_bytes, frame or stack */
    struct td_map undefined;           /* table and pid, id */
    TD_VEC(int32_t) frame_ids;         /* of the stack being resolved, outermost first */
};

struct td_hook_dictionary *td_hook_dictionary_new(struct td_trace *trace, bool by_frame_pointers)
{
    struct td_heap *heap = trace->heap;
    struct td_hook_dictionary *dictionary = TD_ARENA_NEW(&trace->arena, struct td_hook_dictionary);
    *dictionary = (struct td_hook_dictionary){
        .trace = trace,
        .stacks = td_stacks_of(trace),
        .has_return_addresses = by_frame_pointers,
        .offline = td_offline_new(trace),
        .tables = {[SYMBOLS] = td_map_make(heap, sizeof(struct td_bytes)),
                   [PATHS] = td_map_make(heap, sizeof(struct td_bytes)),
                   [THREAD_NAMES] = td_map_make(heap, sizeof(struct td_bytes)),
                   [FRAMES] = td_map_make(heap, sizeof(struct frame)),
                   [STACKS] = td_map_make(heap, sizeof(struct stack))},
        .undefined = td_map_make(heap, sizeof(bool))};
    return dictionary;
}

static void *define(struct td_hook_dictionary *dictionary, enum table table, int32_t pid,
                    uint32_t id)
{
    return td_map_put(&dictionary->tables[table], (uint32_t)pid, id);
}

static void add_text(struct td_hook_dictionary *dictionary, enum table table, int32_t pid,
                     uint32_t id, ProtobufCBinaryData text)
{
    *(struct td_bytes *)define(dictionary, table, pid, id) =
        td_arena_copy(&dictionary->trace->arena, td_pb(text));
}

static struct frame frame_of(const Pb__Frame *from)
{
    return (struct frame){.given = {.ip = from->ip,
                                    .offset = from->offset,
                                    .symbol_offset = from->symbol_offset,
                                    .symbol = td_pb(from->symbol_name),
                                    .path = td_pb(from->file_path)},
                          .symbol_id = from->symbol_name_id,
                          .path_id = from->file_path_id};
}

static void add_frame(struct td_hook_dictionary *dictionary, const Pb__FrameMap *from)
{
    struct frame frame = from->frame ? frame_of(from->frame) : (struct frame){0};
    frame.given.symbol = td_arena_copy(&dictionary->trace->arena, frame.given.symbol);
    frame.given.path = td_arena_copy(&dictionary->trace->arena, frame.given.path);
    *(struct frame *)define(dictionary, FRAMES, from->pid, from->id) = frame;
}

static void add_stack(struct td_hook_dictionary *dictionary, const Pb__StackMap *from)
{
    struct stack stack = {.count = from->n_ip ? from->n_ip : from->n_frame_map_id,
                          .has_addresses = from->n_ip > 0,
                          .mappings = td_offline_snapshot(dictionary->offline, from->pid),
                          .callchain_id = TD_NULL};
    size_t size = stack.count * sizeof *stack.entries;
    if (size)
        stack.entries = memcpy(td_heap_resize(dictionary->trace->heap, NULL, size),
                               from->n_ip ? from->ip : from->frame_map_id, size);
    *(struct stack *)define(dictionary, STACKS, from->pid, from->id) = stack;
}

void td_hook_dictionary_add(struct td_hook_dictionary *dictionary, const Pb__NativeHookData *entry)
{
#define ADD_TEXT(table, from) add_text(dictionary, table, (from)->pid, (from)->id, (from)->name)
    switch (entry->event_case) {
    case PB__NATIVE_HOOK_DATA__EVENT_FILE_PATH:
        ADD_TEXT(PATHS, entry->file_path);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_SYMBOL_NAME:
        ADD_TEXT(SYMBOLS, entry->symbol_name);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_THREAD_NAME_MAP:
        ADD_TEXT(THREAD_NAMES, entry->thread_name_map);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_MAPS_INFO:
        td_offline_add_mapping(dictionary->offline, entry->maps_info);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_SYMBOL_TAB:
        td_offline_add_symbols(dictionary->offline, entry->symbol_tab);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_FRAME_MAP:
        add_frame(dictionary, entry->frame_map);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_STACK_MAP:
        add_stack(dictionary, entry->stack_map);
        break;
    case PB__NATIVE_HOOK_DATA__EVENT_SMO_MAP: /* the parts of a merged library keep its name */
        td_trace_count(dictionary->trace, TD_Q_SKIPPED_EVENTS, "smo_map", 1);
        break;
    default:
        break;
    }
}

/* Before release 4.1 a recording has one process, and entries have no pid. */
static void *find(const struct td_hook_dictionary *dictionary, enum table table, int32_t pid,
                  uint64_t id)
{
    void *entry = td_map_find(&dictionary->tables[table], (uint32_t)pid, id);
    return entry ? entry : td_map_find(&dictionary->tables[table], 0, id);
}

static void *find_or_count(struct td_hook_dictionary *dictionary, enum table table, int32_t pid,
                           uint64_t id)
{
    static const char *const subjects[TABLE_COUNT] = {[SYMBOLS] = "undefined symbol id",
                                                      [PATHS] = "undefined file id",
                                                      [FRAMES] = "undefined frame id",
                                                      [STACKS] = "undefined stack id"};
    void *entry = find(dictionary, table, pid, id);
    if (!entry) {
        bool *counted =
            td_map_put(&dictionary->undefined, (uint64_t)table << 32 | (uint32_t)pid, id);
        td_trace_count(dictionary->trace, TD_Q_UNRESOLVED_FRAMES, subjects[table], !*counted);
        *counted = true;
    }
    return entry;
}

static struct td_bytes text_of(struct td_hook_dictionary *dictionary, enum table table, int32_t pid,
                               uint32_t id)
{
    const struct td_bytes *text = find_or_count(dictionary, table, pid, id);
    return text ? *text : TD_NO_BYTES;
}

struct td_bytes td_hook_thread_name(const struct td_hook_dictionary *dictionary, int32_t pid,
                                    uint32_t id)
{
    const struct td_bytes *name = find(dictionary, THREAD_NAMES, pid, id);
    return name ? *name : TD_NO_BYTES;
}

/* Whether the text ends in `mark` and a number in hex. */
static bool ends_in_address(struct td_bytes text, char mark, uint64_t *address)
{
    struct td_bytes before, number;
    return td_bytes_split_last(text, mark, &before, &number) && td_bytes_starts(number, "0x") &&
           td_parse_hex(number, address);
}

/* For a frame that the device has looked up. With a symbol, `offset` is the function's address in
 * the ELF file. Without one, the name is "FILE+0xADDRESS" or "THREAD@0xIP", new in every build. */
static void read_device_name(struct td_reported_frame *frame)
{
    uint64_t ip = 0;
    frame->anchor = TD_FROM_ZERO;
    frame->has_anchor = ends_in_address(frame->symbol, '+', &frame->anchor_offset);
    if (frame->has_anchor || !frame->symbol.size || ends_in_address(frame->symbol, '@', &ip)) {
        frame->label = frame->symbol;
        frame->symbol = TD_NO_BYTES;
    } else {
        frame->has_anchor = frame->offset && frame->offset != frame->ip;
        frame->anchor_offset = frame->offset + frame->symbol_offset;
    }
}

static int32_t resolve_frame(struct td_hook_dictionary *dictionary, int32_t pid,
                             const struct td_space *mappings, struct frame from)
{
    struct td_reported_frame frame = from.given;
    if (from.symbol_id && !frame.symbol.size)
        frame.symbol = text_of(dictionary, SYMBOLS, pid, from.symbol_id);
    if (from.path_id && !frame.path.size)
        frame.path = text_of(dictionary, PATHS, pid, from.path_id);

    uint32_t file_id = 0;
    if (!frame.symbol.size && !frame.path.size &&
        td_offline_resolve(dictionary->offline, pid, mappings, &frame, &file_id)) {
        frame.path = text_of(dictionary, PATHS, pid, file_id);
        frame.has_anchor = true;
        frame.anchor_offset = frame.offset;
    } else {
        read_device_name(&frame);
    }
    frame.pid = pid;
    frame.is_return_address = dictionary->has_return_addresses && frame.ip;
    return td_stacks_report(dictionary->stacks, TD_RECORDER_NATIVEHOOK, &frame);
}

static int32_t frame_by_id(struct td_hook_dictionary *dictionary, int32_t pid, uint64_t id)
{
    struct frame *frame = find_or_count(dictionary, FRAMES, pid, id);
    if (!frame) /* it keeps its place, so that its caller is not taken for the allocation's site */
        return td_stacks_report(dictionary->stacks, TD_RECORDER_NATIVEHOOK,
                                &(struct td_reported_frame){0});
    if (!frame->is_resolved)
        frame->id = resolve_frame(dictionary, pid, NULL, *frame);
    frame->is_resolved = true;
    return frame->id;
}

static int32_t frame_of_entry(struct td_hook_dictionary *dictionary, int32_t pid,
                              const struct stack *stack, uint64_t entry)
{
    if (entry >> MARK_SHIFT == JS_MARK)
        return frame_by_id(dictionary, pid, entry & ((1ULL << MARK_SHIFT) - 1));
    if (!stack->has_addresses)
        return frame_by_id(dictionary, pid, entry);
    return resolve_frame(dictionary, pid, &stack->mappings, (struct frame){.given.ip = entry});
}

static int64_t take_chain(struct td_hook_dictionary *dictionary)
{
    size_t count = dictionary->frame_ids.count;
    dictionary->frame_ids.count = 0;
    return td_stacks_add(dictionary->stacks,
                         &(struct td_stack){.recorder = TD_RECORDER_NATIVEHOOK,
                                            .locations = dictionary->frame_ids.items,
                                            .depth = count});
}

static int64_t chain_by_id(struct td_hook_dictionary *dictionary, int32_t pid, uint32_t id)
{
    struct stack *stack = find_or_count(dictionary, STACKS, pid, id);
    if (!stack)
        return TD_NULL;
    if (stack->entries) {
        struct td_heap *heap = dictionary->trace->heap;
        for (size_t i = stack->count; i--;) {
            uint64_t entry = stack->entries[i];
            /* A frame-pointer walk that ends early leaves zeros. */
            if (entry >> MARK_SHIFT != SIZE_MARK && (entry || !stack->has_addresses))
                TD_VEC_PUSH(heap, &dictionary->frame_ids) =
                    frame_of_entry(dictionary, pid, stack, entry);
        }
        stack->callchain_id = take_chain(dictionary);
        td_heap_release(heap, stack->entries);
        stack->entries = NULL;
    }
    return stack->callchain_id;
}

int64_t td_hook_callchain(struct td_hook_dictionary *dictionary, const struct td_hook_event *event)
{
    if (event->stack_id)
        return chain_by_id(dictionary, event->pid, event->stack_id);
    for (size_t i = event->frame_count; i--;)
        TD_VEC_PUSH(dictionary->trace->heap, &dictionary->frame_ids) =
            resolve_frame(dictionary, event->pid, NULL, frame_of(event->frames[i]));
    return take_chain(dictionary);
}
