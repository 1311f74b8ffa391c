#include "codec/formats/htrace/plugins/ftrace/direct.h"

#include "base/wire.h"
#include "codec/core/clock.h"

#include <ftrace_events.pb-c.h>
#include <glib.h>

static const char *const hot_names[] = {"sched_switch", "sched_wakeup", "sched_waking", "print"};

enum {
    EVENT_TIME = TD_TAG(1, VARINT),
    EVENT_TGID = TD_TAG(2, VARINT),
    EVENT_COMM = TD_TAG(3, BYTES),
    EVENT_COMMON = TD_TAG(50, BYTES),
    COMMON_TYPE = TD_TAG(1, VARINT),
    COMMON_FLAGS = TD_TAG(2, VARINT),
    COMMON_PREEMPT_COUNT = TD_TAG(3, VARINT),
    COMMON_PID = TD_TAG(4, VARINT),
    SHORT_TAGS = 128,
};

struct hot_kind {
    uint32_t tag; /* in FtraceEvent */
    enum td_event_kind kind;
    bool is_declared[SHORT_TAGS];                    /* by tag, in its own message */
    const struct td_event_field *fields[SHORT_TAGS]; /* NULL for those that we don't use */
};

struct td_ftrace_direct {
    struct hot_kind kinds[G_N_ELEMENTS(hot_names)];
};

static uint32_t tag_of(const ProtobufCFieldDescriptor *field)
{
    bool is_number = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    return is_number ? TD_TAG(field->id, VARINT) : TD_TAG(field->id, BYTES);
}

static void describe(struct hot_kind *hot, const struct td_event_type *type)
{
    g_autofree char *name = g_strconcat(type->name, "_format", NULL);
    const ProtobufCFieldDescriptor *member =
        protobuf_c_message_descriptor_get_field_by_name(&pb__ftrace_event__descriptor, name);
    const ProtobufCMessageDescriptor *message = member->descriptor;
    hot->tag = tag_of(member);
    hot->kind = type->kind;
    for (unsigned i = 0; i < message->n_fields; i++) {
        uint32_t tag = tag_of(&message->fields[i]);
        g_assert(tag < SHORT_TAGS);
        hot->is_declared[tag] = true;
        for (const struct td_event_field *field = type->fields; field->names[0]; field++)
            if (g_str_equal(field->names[0], message->fields[i].name))
                hot->fields[tag] = field;
    }
}

struct td_ftrace_direct *td_ftrace_direct_new(struct td_arena *arena)
{
    struct td_ftrace_direct *direct = TD_ARENA_NEW(arena, struct td_ftrace_direct);
    for (size_t i = 0; i < G_N_ELEMENTS(hot_names); i++)
        describe(&direct->kinds[i], td_event_type_find(td_str(hot_names[i])));
    return direct;
}

static bool read_common(struct td_bytes message, struct td_event *event)
{
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == COMMON_PID)
            event->tid = (int32_t)field.value;
        else if (field.tag == COMMON_FLAGS)
            event->in_interrupt = td_flags_show_interrupt(field.value);
        else if (field.tag != COMMON_TYPE && field.tag != COMMON_PREEMPT_COUNT)
            return false;
    }
    return !in.failed;
}

static bool read_fields(const struct hot_kind *hot, struct td_bytes message, struct td_event *event)
{
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag >= SHORT_TAGS || !hot->is_declared[field.tag])
            return false;
        const struct td_event_field *target = hot->fields[field.tag];
        if (target && target->form == TD_FORM_TEXT)
            td_event_set_text(event, target, field.bytes.size ? field.bytes : TD_NO_BYTES);
        else if (target)
            td_event_set_number(event, target, (int64_t)field.value);
    }
    event->kind = hot->kind;
    return !in.failed;
}

static bool read_kind(const struct td_ftrace_direct *direct, const struct td_field *field,
                      struct td_event *event)
{
    for (size_t i = 0; i < G_N_ELEMENTS(direct->kinds); i++)
        if (direct->kinds[i].tag == field->tag)
            return read_fields(&direct->kinds[i], field->bytes, event);
    return false;
}

bool td_ftrace_direct_read(const struct td_ftrace_direct *direct, struct td_bytes message,
                           struct td_event *event)
{
    struct td_reader in = td_reader(message);
    bool has_common = false; /* protobuf-c has its own way of merging a repeated message */
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == EVENT_TIME) {
            event->ts = td_time_clamp(field.value);
        } else if (field.tag == EVENT_TGID) {
            event->tgid = (int32_t)field.value;
        } else if (field.tag == EVENT_COMM) {
            event->comm = field.bytes.size ? field.bytes : TD_NO_BYTES;
        } else if (field.tag == EVENT_COMMON) {
            if (has_common || !read_common(field.bytes, event))
                return false;
            has_common = true;
        } else if (event->kind != TD_EV_SKIPPED || !read_kind(direct, &field, event)) {
            return false;
        }
    }
    td_event_complete(event);
    return !in.failed;
}
