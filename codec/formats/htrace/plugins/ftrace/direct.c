#include "codec/formats/htrace/plugins/ftrace/direct.h"

#include "base/wire.h"
#include "codec/core/clock.h"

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
    SHORT_TAGS = 128, /* of one byte */
    EVENT_NUMBERS = 4096,
};

/* What to do with a field, by the first byte of its tag. */
struct step {
    enum {
        GIVE_UP,
        READ_NUMBER,
        READ_TEXT
    } action : 8;
    uint8_t offset; /* in td_event; 0 if we don't use the field */
};

struct kind {
    enum td_event_kind kind;
    struct step steps[UINT8_MAX + 1];
};

struct td_ftrace_direct {
    const struct kind *by_number[EVENT_NUMBERS]; /* in FtraceEvent */
};

/* NULL if the field is one for protobuf-c. */
static struct step *add_step(struct kind *kind, const ProtobufCFieldDescriptor *field)
{
    bool is_number = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    uint32_t tag = is_number ? TD_TAG(field->id, VARINT) : TD_TAG(field->id, BYTES);
    if (tag >= SHORT_TAGS || field->label != PROTOBUF_C_LABEL_OPTIONAL ||
        (!is_number && field->type != PROTOBUF_C_TYPE_BYTES))
        return NULL;
    kind->steps[tag].action = is_number ? READ_NUMBER : READ_TEXT;
    return &kind->steps[tag];
}

/* NULL if the message lacks one of the type's fields, which then has to be set to TD_NULL. */
static const struct kind *describe(struct td_arena *arena, const struct td_event_type *type,
                                   const ProtobufCMessageDescriptor *message)
{
    _Static_assert(sizeof(struct td_event) <= UINT8_MAX, "an offset has one byte");
    struct kind *kind = TD_ARENA_NEW(arena, struct kind);
    kind->kind = type->kind;
    for (unsigned i = 0; i < message->n_fields; i++)
        add_step(kind, &message->fields[i]);
    for (const struct td_event_field *field = type->fields; field->names[0]; field++) {
        const ProtobufCFieldDescriptor *source =
            protobuf_c_message_descriptor_get_field_by_name(message, field->names[0]);
        struct step *step = source ? add_step(kind, source) : NULL;
        if (!step)
            return NULL;
        step->offset = (uint8_t)field->offset;
    }
    return kind;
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

/* An empty text has no value, as in td_pb. */
static inline struct td_bytes read_text(struct td_reader *in)
{
    struct td_bytes text = td_read_delimited(in);
    return text.size ? text : TD_NO_BYTES;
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

static bool read_fields(const struct kind *kind, struct td_bytes message, struct td_event *event)
{
    struct td_reader in = td_reader(message);
    while (in.left) {
        struct step step = kind->steps[td_read_u8(&in)];
        struct td_event_field field = {.offset = step.offset};
        if (step.action == READ_NUMBER) {
            int64_t number = (int64_t)td_read_varint(&in);
            if (field.offset)
                td_event_set_number(event, &field, number);
        } else if (step.action == READ_TEXT) {
            struct td_bytes text = read_text(&in);
            if (field.offset)
                td_event_set_text(event, &field, text);
        } else {
            return false;
        }
    }
    event->kind = kind->kind;
    return !in.failed;
}

static const struct kind *find_kind(const struct td_ftrace_direct *direct, uint64_t tag)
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
            event->comm = read_text(&in);
        } else if (tag == EVENT_COMMON) {
            if (has_common || !read_common(td_read_delimited(&in), event))
                return false;
            has_common = true;
        } else {
            const struct kind *kind = find_kind(direct, tag);
            if (has_kind || !kind || !read_fields(kind, td_read_delimited(&in), event))
                return false;
            has_kind = true;
        }
    }
    td_event_complete(event);
    return !in.failed;
}
