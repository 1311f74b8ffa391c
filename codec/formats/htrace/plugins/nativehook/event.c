#include "codec/formats/htrace/plugins/nativehook/event.h"

#include "base/wire.h"

#include <glib.h>

enum {
    DATA_SECONDS = TD_TAG(1, VARINT),
    DATA_NANOSECONDS = TD_TAG(2, VARINT),
    DATA_ALLOC = TD_TAG(3, BYTES),
    DATA_FREE = TD_TAG(4, BYTES),

    /* Release 3.1. Later ones gave these numbers to other fields. */
    OLD_ADDRESS = TD_TAG(1, VARINT),
    OLD_ALLOC_SIZE = TD_TAG(2, VARINT),
    OLD_ALLOC_FRAME = TD_TAG(3, BYTES),
    OLD_FREE_FRAME = TD_TAG(2, BYTES),
    OLD_FRAME_PC = TD_TAG(1, VARINT),
    OLD_FRAME_FILE = TD_TAG(2, BYTES),
    OLD_FRAME_FUNCTION = TD_TAG(3, BYTES),
};

/* NULL if it is broken. */
static Pb__Frame *read_old_frame(struct td_arena *arena, struct td_bytes message)
{
    Pb__Frame *frame = TD_ARENA_NEW(arena, Pb__Frame);
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        ProtobufCBinaryData text = {field.bytes.size, (uint8_t *)field.bytes.data};
        if (field.tag == OLD_FRAME_PC)
            frame->ip = field.value;
        else if (field.tag == OLD_FRAME_FILE)
            frame->file_path = text;
        else if (field.tag == OLD_FRAME_FUNCTION)
            frame->symbol_name = text;
    }
    return in.failed ? NULL : frame;
}

/* False at the first field that 3.1 did not have; a later event has its tid or address there. */
static bool read_old_call(struct td_scratch *scratch, struct td_field call,
                          struct td_hook_event *event)
{
    bool is_alloc = call.tag == DATA_ALLOC;
    uint32_t frame_tag = is_alloc ? OLD_ALLOC_FRAME : OLD_FREE_FRAME;
    struct td_reader in = td_reader(call.bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == OLD_ADDRESS)
            event->address = field.value;
        else if (field.tag == OLD_ALLOC_SIZE && is_alloc)
            event->size = field.value;
        else if (field.tag == frame_tag)
            event->frame_count++;
        else
            return false;
    }
    if (in.failed)
        return false;

    event->kind = TD_ALLOCATION_MALLOC;
    event->action = is_alloc ? TD_HOOK_ALLOCATE : TD_HOOK_RELEASE;
    event->frames = td_arena_alloc(&scratch->arena, event->frame_count * sizeof(Pb__Frame *));
    Pb__Frame **frame = event->frames;
    in = td_reader(call.bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag != frame_tag)
            continue;
        *frame = read_old_frame(&scratch->arena, field.bytes);
        if (!*frame++)
            return false;
    }
    return true;
}

/* Nothing in a file names its release, so a message of 3.1 is known by its shape. */
static bool read_old_event(struct td_scratch *scratch, struct td_bytes message,
                           struct td_hook_event *event)
{
    uint64_t seconds = 0, nanoseconds = 0;
    struct td_field call = {0};
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == DATA_SECONDS)
            seconds = field.value;
        else if (field.tag == DATA_NANOSECONDS)
            nanoseconds = field.value;
        else if (field.tag == DATA_ALLOC || field.tag == DATA_FREE)
            call = field;
        else
            return false;
    }
    *event = (struct td_hook_event){.time = td_time_clamp(td_nanoseconds(seconds, nanoseconds))};
    return call.tag && !in.failed && read_old_call(scratch, call, event);
}

static enum td_allocation_kind traced_kind(Pb__TraceType type)
{
    return (uint32_t)type <= PB__TRACE_TYPE__ARK_GLOBAL_HANDLE ? TD_ALLOCATION_FD + type
                                                               : TD_ALLOCATION_OTHER;
}

/* Statistics number the kinds in another order, and count file mappings apart. */
static enum td_allocation_kind statistic_kind(uint32_t type)
{
#define KIND(from, to) [PB__RECORD_STATISTICS_EVENT__MEMORY_TYPE__##from] = TD_ALLOCATION_##to
#define SAME(name) [PB__RECORD_STATISTICS_EVENT__MEMORY_TYPE__##name] = TD_ALLOCATION_##name
    static const enum td_allocation_kind kinds[] = {
        SAME(MALLOC),
        SAME(MMAP),
        KIND(FILE_PAGE_MSG, MMAP),
        KIND(MEMORY_USING_MSG, OTHER),
        SAME(FD),
        SAME(THREAD),
        SAME(GPU_VK),
        SAME(GPU_GLES),
        SAME(GPU_CL),
        SAME(SO),
        SAME(ARKTS_HEAP),
        SAME(JS_HEAP),
        SAME(KMP_HEAP),
        SAME(RN_HEAP),
        SAME(ASHMEM),
        SAME(DMA),
        SAME(OTHER),
        SAME(ARK_GLOBAL_HANDLE),
    };
    return type < G_N_ELEMENTS(kinds) ? kinds[type] : TD_ALLOCATION_OTHER;
}

#define PLACE(from) .pid = (from)->pid, .tid = (from)->tid, .address = (from)->addr
#define CALL(from)                                                                       \
    PLACE(from), .thread_name_id = (from)->thread_name_id, .stack_id = (from)->stack_id, \
                 .frames = (from)->frame_info, .frame_count = (from)->n_frame_info
#define EVENT(what, of_kind, ...) \
    ((struct td_hook_event){.action = TD_HOOK_##what, .kind = (of_kind), __VA_ARGS__})

static struct td_hook_event event_of(const Pb__NativeHookData *data)
{
    switch (data->event_case) {
    case PB__NATIVE_HOOK_DATA__EVENT_ALLOC_EVENT:
        return EVENT(ALLOCATE, TD_ALLOCATION_MALLOC, CALL(data->alloc_event),
                     .size = data->alloc_event->size);
    case PB__NATIVE_HOOK_DATA__EVENT_FREE_EVENT:
        return EVENT(RELEASE, TD_ALLOCATION_MALLOC, CALL(data->free_event));
    case PB__NATIVE_HOOK_DATA__EVENT_MMAP_EVENT:
        return EVENT(ALLOCATE, TD_ALLOCATION_MMAP, CALL(data->mmap_event),
                     .size = data->mmap_event->size, .tag = td_pb(data->mmap_event->type));
    case PB__NATIVE_HOOK_DATA__EVENT_MUNMAP_EVENT:
        return EVENT(RELEASE, TD_ALLOCATION_MMAP, CALL(data->munmap_event),
                     .size = data->munmap_event->size);
    case PB__NATIVE_HOOK_DATA__EVENT_TAG_EVENT: {
        const Pb__MemTagEvent *from = data->tag_event;
        return EVENT(TAG, TD_ALLOCATION_MMAP, .pid = from->pid, .address = from->addr,
                     .size = from->size, .tag = td_pb(from->tag));
    }
    case PB__NATIVE_HOOK_DATA__EVENT_STATISTICS_EVENT: {
        const Pb__RecordStatisticsEvent *from = data->statistics_event;
        return EVENT(STATISTIC, statistic_kind(from->type), .pid = (int32_t)from->pid,
                     .stack_id = from->callstack_id, .tag = td_pb(from->tag_name),
                     .statistic = from);
    }
    case PB__NATIVE_HOOK_DATA__EVENT_TRACE_ALLOC_EVENT: {
        const Pb__TraceAllocEvent *from = data->trace_alloc_event;
        return EVENT(ALLOCATE, traced_kind(from->trace_type), CALL(from), .size = from->size,
                     .tag = td_pb(from->tag_name));
    }
    case PB__NATIVE_HOOK_DATA__EVENT_TRACE_FREE_EVENT:
        return EVENT(RELEASE, traced_kind(data->trace_free_event->trace_type),
                     CALL(data->trace_free_event));
    case PB__NATIVE_HOOK_DATA__EVENT_TRACE_MOVE_EVENT: {
        const Pb__TraceMoveEvent *from = data->trace_move_event;
        return EVENT(MOVE, traced_kind(from->trace_type), PLACE(from), .size = from->size,
                     .new_address = from->new_addr);
    }
    case PB__NATIVE_HOOK_DATA__EVENT_TRACE_FREE_REGION_EVENT: {
        const Pb__TraceFreeRegionEvent *from = data->trace_free_region_event;
        return EVENT(RELEASE_REGION, traced_kind(from->trace_type), PLACE(from),
                     .size = from->size);
    }
    default:
        return (struct td_hook_event){0};
    }
}

bool td_hook_event_read(struct td_scratch *scratch, struct td_bytes message,
                        struct td_hook_event *event, struct td_error *err)
{
    if (!read_old_event(scratch, message, event)) {
        const Pb__NativeHookData *data =
            td_unpack(scratch, &pb__native_hook_data__descriptor, message, err);
        if (!data)
            return false;
        *event = event_of(data);
        event->time = td_time_clamp(td_nanoseconds(data->tv_sec, data->tv_nsec));
    }
    return td_trace_check_depth(scratch->trace, event->frame_count, err);
}
