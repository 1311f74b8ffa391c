#include "codec/formats/perfetto/ftrace/compact.h"

#include "base/wire.h"
#include "codec/core/clock.h"

#include <glib.h>

/* Each time but the first is the distance from the one before. */
enum field {
    SWITCH_TIME = 1,
    SWITCH_PREV_STATE = 2,
    SWITCH_NEXT_TID = 3,
    SWITCH_NEXT_PRIORITY = 4,
    NAME = 5,
    SWITCH_NEXT_NAME = 6,
    WAKING_TIME = 7,
    WAKING_TID = 8,
    WAKING_TARGET_CPU = 9,
    WAKING_PRIORITY = 10,
    WAKING_NAME = 11,
    WAKING_FLAGS = 12,
};

static void list_names(struct td_compact *compact, struct td_bytes message, struct td_arena *arena)
{
    struct td_bytes *name = td_arena_alloc(arena, compact->name_count * sizeof *name);
    compact->names = name;
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);)
        if (field.tag == TD_TAG(NAME, BYTES))
            *name++ = field.bytes;
}

struct td_compact td_compact_open(struct td_bytes message, struct td_arena *arena)
{
    struct td_compact compact = {0};
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        uint32_t number = td_field_number(&field);
        if (number >= TD_COMPACT_FIELDS)
            continue;
        if (field.tag != TD_TAG(number, BYTES) || compact.lists[number].left)
            td_reader_fail(&in); /* a recorder packs each list, in one piece */
        else if (number == NAME)
            compact.name_count++;
        else
            compact.lists[number] = td_reader(field.bytes);
    }
    compact.failed = in.failed;
    compact.has_flags = compact.lists[WAKING_FLAGS].left;
    if (arena && compact.name_count && !compact.failed)
        list_names(&compact, message, arena);
    return compact;
}

static int64_t first_of(struct td_reader times)
{
    return times.left ? td_time_clamp(td_read_varint(&times)) : INT64_MAX;
}

int64_t td_compact_first_time(const struct td_compact *compact)
{
    return MIN(first_of(compact->lists[SWITCH_TIME]), first_of(compact->lists[WAKING_TIME]));
}

static inline uint64_t take(struct td_compact *compact, enum field field)
{
    uint64_t value = td_read_varint(&compact->lists[field]);
    compact->failed |= compact->lists[field].failed;
    return value;
}

static inline struct td_bytes take_name(struct td_compact *compact, enum field field)
{
    uint64_t index = take(compact, field);
    compact->failed |= index >= compact->name_count;
    return compact->failed ? TD_NO_BYTES : compact->names[index];
}

static void read_waking(struct td_compact *compact, struct td_event *event)
{
    compact->waking_ts += take(compact, WAKING_TIME);
    event->ts = td_time_clamp(compact->waking_ts);
    event->kind = TD_EV_WAKING;
    event->task.tid = (int32_t)take(compact, WAKING_TID);
    event->task.target_cpu = (int32_t)take(compact, WAKING_TARGET_CPU);
    event->task.comm = take_name(compact, WAKING_NAME);
    if (compact->has_flags)
        event->in_interrupt = td_flags_show_interrupt(take(compact, WAKING_FLAGS));
}

static void read_switch(struct td_compact *compact, struct td_event *event)
{
    compact->switch_ts += take(compact, SWITCH_TIME);
    event->ts = td_time_clamp(compact->switch_ts);
    event->kind = TD_EV_SWITCH;
    event->context_switch.prev_state = (int64_t)take(compact, SWITCH_PREV_STATE);
    event->context_switch.next_tid = (int32_t)take(compact, SWITCH_NEXT_TID);
    event->context_switch.next_priority = (int32_t)take(compact, SWITCH_NEXT_PRIORITY);
    event->context_switch.next_comm = take_name(compact, SWITCH_NEXT_NAME);
}

bool td_compact_has_next(struct td_compact *compact)
{
    const struct td_reader *lists = compact->lists;
    if (lists[WAKING_TIME].left || lists[SWITCH_TIME].left)
        return !compact->failed;
    compact->failed |= lists[WAKING_TID].left || lists[SWITCH_NEXT_TID].left;
    return false;
}

int64_t td_compact_next_time(const struct td_compact *compact)
{
    bool is_waking = compact->lists[WAKING_TIME].left;
    struct td_reader times = compact->lists[is_waking ? WAKING_TIME : SWITCH_TIME];
    return td_time_clamp((is_waking ? compact->waking_ts : compact->switch_ts) +
                         td_read_varint(&times));
}

/* Wakings come first: at one instant, a waking leads to the switch, and is the old thread's. */
void td_compact_next(struct td_compact *compact, struct td_event *event)
{
    event->omits_emitter = true;
    if (compact->lists[WAKING_TIME].left)
        read_waking(compact, event);
    else
        read_switch(compact, event);
}
