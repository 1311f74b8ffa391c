#include "codec/formats/perfetto/ftrace/event.h"

#include "base/map.h"
#include "codec/formats/ftrace/layout.h"

#include <glib.h>
#include <perfetto_ftrace.pb-c.h>
#include <perfetto_ftrace_names.pb-c.h>

enum {
    EVENT_TIME = TD_TAG(1, VARINT),
    EVENT_TID = TD_TAG(2, VARINT),
    EVENT_FLAGS = TD_TAG(5, VARINT),
    EVENT_NUMBERS = 512, /* all that we read are lower */

    /* In GenericEventDescriptor. Its message's name, like a generic event's, is in field 1. */
    DESCRIBED_NUMBER = TD_TAG(1, VARINT),
    DESCRIBED_MESSAGE = TD_TAG(2, BYTES),
    NAME = TD_TAG(1, BYTES),
};

/* clang-format off */
#define RESIDENT(member, form, name) \
    {offsetof(struct td_event, resident.member), TD_FORM_##form, {name}, {sizeof(name) - 1}}
#define RESIDENT_FIELDS RESIDENT(part, NUMBER, "member"), RESIDENT(bytes, NUMBER, "size"), \
    RESIDENT(space, OPTIONAL, "mm_id"), RESIDENT(is_emitters, OPTIONAL, "curr")

/* Those that no other format reads. */
static const struct td_event_type own_types[] = {
    {"rss_stat", TD_EV_RESIDENT, {RESIDENT_FIELDS}},
    {"rss_stat_throttled", TD_EV_RESIDENT, {RESIDENT_FIELDS}},
};
/* clang-format on */

struct kind {
    const struct td_event_layout *layout; /* NULL if we don't read it */
    bool has_optional_fields;
};

struct td_event_kinds {
    struct kind by_number[EVENT_NUMBERS];
    struct td_map described; /* number -> struct td_bytes, its name */
};

bool td_wrapped_event_open(struct td_bytes message, struct td_wrapped_event *wrapped)
{
    *wrapped = (struct td_wrapped_event){0};
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == EVENT_TIME) {
            wrapped->ts = td_time_clamp(field.value);
        } else if (field.tag == EVENT_TID) {
            wrapped->tid = (int32_t)field.value;
        } else if (field.tag == EVENT_FLAGS) {
            wrapped->flags = (uint32_t)field.value;
        } else if ((field.tag & 7) == TD_WIRE_BYTES) {
            wrapped->number = td_field_number(&field);
            wrapped->body = field.bytes;
        }
    }
    return !in.failed;
}

static void add_type(struct td_event_kinds *kinds, struct td_arena *arena,
                     const struct td_event_type *type)
{
    const ProtobufCFieldDescriptor *member = protobuf_c_message_descriptor_get_field_by_name(
        &pb__perfetto__kernel_event__descriptor, type->name);
    g_assert(member && member->id < EVENT_NUMBERS);
    struct td_event_layout *layout = td_event_layout_new(arena, type, member->descriptor);
    struct kind *kind = &kinds->by_number[member->id];
    kind->layout = layout;
    for (const struct td_event_field *field = type->fields; field->names[0]; field++) {
        kind->has_optional_fields |= field->form == TD_FORM_OPTIONAL;
        for (size_t i = 0; field->names[i]; i++)
            td_event_layout_map(layout, field->names[i], field);
    }
}

struct td_event_kinds *td_event_kinds_new(struct td_trace *trace)
{
    struct td_event_kinds *kinds = TD_ARENA_NEW(&trace->arena, struct td_event_kinds);
    kinds->described = td_map_make(trace->heap, sizeof(struct td_bytes));
    for (size_t i = 0; i < td_event_type_count; i++)
        add_type(kinds, &trace->arena, &td_event_types[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(own_types); i++)
        add_type(kinds, &trace->arena, &own_types[i]);
    return kinds;
}

void td_event_kinds_describe(struct td_event_kinds *kinds, struct td_bytes descriptor)
{
    uint64_t number = td_find_field(descriptor, DESCRIBED_NUMBER).value;
    struct td_bytes message = td_find_field(descriptor, DESCRIBED_MESSAGE).bytes;
    *(struct td_bytes *)td_map_put(&kinds->described, number, 0) =
        td_find_field(message, NAME).bytes;
}

static const struct td_event_layout *layout_of(const struct td_event_kinds *kinds, uint32_t number)
{
    return number < EVENT_NUMBERS ? kinds->by_number[number].layout : NULL;
}

enum td_event_kind td_event_kinds_find(const struct td_event_kinds *kinds, uint32_t number)
{
    const struct td_event_layout *layout = layout_of(kinds, number);
    return layout ? layout->type->kind : TD_EV_SKIPPED;
}

/* Perfetto writes zeros too, so a field that is left out is one that the kernel lacks. */
static void clear_optional_fields(const struct td_event_type *type, struct td_event *event)
{
    for (const struct td_event_field *field = type->fields; field->names[0]; field++)
        if (field->form == TD_FORM_OPTIONAL)
            td_event_set_number(event, field, TD_NULL);
}

bool td_wrapped_event_read(const struct td_event_kinds *kinds,
                           const struct td_wrapped_event *wrapped, struct td_event *event)
{
    event->ts = wrapped->ts;
    event->tid = wrapped->tid;
    event->in_interrupt = td_flags_show_interrupt(wrapped->flags);
    const struct td_event_layout *layout = layout_of(kinds, wrapped->number);
    if (!layout)
        return true;
    if (kinds->by_number[wrapped->number].has_optional_fields)
        clear_optional_fields(layout->type, event);

    struct td_reader in = td_reader(wrapped->body);
    struct td_field unused;
    do
        td_event_layout_read(layout, &in, event);
    while (td_next_field(&in, &unused));
    td_event_complete(event);
    return !in.failed;
}

/* No value if nothing names it. */
static struct td_bytes name_of(const struct td_event_kinds *kinds,
                               const struct td_wrapped_event *wrapped)
{
    if (wrapped->number == PB__PERFETTO__NAMES__KERNEL_EVENT_NAME__generic)
        return td_find_field(wrapped->body, NAME).bytes;
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(
        &pb__perfetto__names__kernel_event_name__descriptor, (int)wrapped->number);
    if (known)
        return td_str(known->name);
    const struct td_bytes *described = td_map_find(&kinds->described, wrapped->number, 0);
    return described ? *described : TD_NO_BYTES;
}

void td_wrapped_event_count(const struct td_event_kinds *kinds,
                            const struct td_wrapped_event *wrapped, struct td_tally *tally)
{
    struct td_bytes name = name_of(kinds, wrapped);
    if (name.size)
        td_tally_add(tally, TD_Q_SKIPPED_EVENTS, name, 1);
    else
        td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "event %u", wrapped->number);
}
