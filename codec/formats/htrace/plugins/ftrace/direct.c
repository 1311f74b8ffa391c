#include "codec/formats/htrace/plugins/ftrace/direct.h"

#include "codec/core/clock.h"
#include "codec/formats/ftrace/layout.h"

#include <ftrace_events.pb-c.h>
#include <glib.h>

enum {
    EVENT_TIME = TD_TAG(1, VARINT),
    EVENT_TGID = TD_TAG(2, VARINT),
    EVENT_COMM = TD_TAG(3, BYTES),
    EVENT_COMMON = TD_TAG(50, BYTES),
    COMMON_TYPE = TD_TAG(1, VARINT),
    COMMON_FLAGS = TD_TAG(2, VARINT),
    COMMON_PREEMPT_COUNT = TD_TAG(3, VARINT),
    COMMON_PID = TD_TAG(4, VARINT),
    EVENT_NUMBERS = 4096,
};

struct td_ftrace_direct {
    const struct td_event_layout *by_number[EVENT_NUMBERS]; /* in FtraceEvent */
};

/* NULL if the message lacks one of the type's fields, which then has to be set to TD_NULL. */
static const struct td_event_layout *describe(struct td_arena *arena,
                                              const struct td_event_type *type,
                                              const ProtobufCMessageDescriptor *message)
{
    struct td_event_layout *layout = td_event_layout_new(arena, type, message);
    for (const struct td_event_field *field = type->fields; field->names[0]; field++)
        if (!td_event_layout_map(layout, field->names[0], field))
            return NULL;
    return layout;
}

struct td_ftrace_direct *td_ftrace_direct_new(struct td_arena *arena)
{
    struct td_ftrace_direct *direct = TD_ARENA_NEW(arena, struct td_ftrace_direct);
    for (size_t i = 0; i < td_event_type_count; i++) {
        g_autofree char *name = g_strconcat(td_event_types[i].name, "_format", NULL);
        const ProtobufCFieldDescriptor *member =
            protobuf_c_message_descriptor_get_field_by_name(&pb__ftrace_event__descriptor, name);
        g_assert(member && member->id < EVENT_NUMBERS);
        direct->by_number[member->id] = describe(arena, &td_event_types[i], member->descriptor);
    }
    return direct;
}

static bool read_common(struct td_bytes message, struct td_event *event)
{
    struct td_reader in = td_reader(message);
    while (in.left) {
        uint8_t tag = td_read_u8(&in);
        uint64_t value = td_read_varint(&in);
        if (tag == COMMON_PID)
            event->tid = (int32_t)value;
        else if (tag == COMMON_FLAGS)
            event->in_interrupt = td_flags_show_interrupt(value);
        else if (tag != COMMON_TYPE && tag != COMMON_PREEMPT_COUNT)
            return false;
    }
    return !in.failed;
}

static bool read_fields(const struct td_event_layout *layout, struct td_bytes message,
                        struct td_event *event)
{
    struct td_reader in = td_reader(message);
    td_event_layout_read(layout, &in, event);
    return !in.left && !in.failed;
}

static const struct td_event_layout *find_layout(const struct td_ftrace_direct *direct,
                                                 uint64_t tag)
{
    uint64_t number = tag >> 3;
    return number < EVENT_NUMBERS && tag == TD_TAG(number, BYTES) ? direct->by_number[number]
                                                                  : NULL;
}

/* Not td_next_field: a tag that we know gives the wire type too, which saves a branch a field. */
bool td_ftrace_direct_read(const struct td_ftrace_direct *direct, struct td_bytes message,
                           struct td_event *event)
{
    struct td_reader in = td_reader(message);
    /* protobuf-c has its own way of merging a repeated message. */
    bool has_common = false, has_kind = false;
    while (in.left) {
        uint64_t tag = td_read_short_varint(&in);
        if (tag == EVENT_TIME) {
            event->ts = td_time_clamp(td_read_varint(&in));
        } else if (tag == EVENT_TGID) {
            event->tgid = (int32_t)td_read_varint(&in);
        } else if (tag == EVENT_COMM) {
            event->comm = td_read_text(&in);
        } else if (tag == EVENT_COMMON) {
            if (has_common || !read_common(td_read_delimited(&in), event))
                return false;
            has_common = true;
        } else {
            const struct td_event_layout *layout = find_layout(direct, tag);
            if (has_kind || !layout || !read_fields(layout, td_read_delimited(&in), event))
                return false;
            has_kind = true;
        }
    }
    td_event_complete(event);
    return !in.failed;
}
