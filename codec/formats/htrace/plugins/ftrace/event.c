#include "codec/formats/htrace/plugins/ftrace/event.h"

#include "codec/core/unpack.h"

#include <ftrace_events.pb-c.h>
#include <ftrace_names.pb-c.h>
#include <glib.h>

enum {
    FIRST_EVENT_NUMBER = 100, /* FtraceEvent's lower field numbers are its header */
    EVENT_NUMBERS = 4096,
};

struct mapping {
    const struct td_event_type *type;
    const ProtobufCFieldDescriptor *member;                      /* of FtraceEvent */
    const ProtobufCFieldDescriptor *fields[TD_MAX_EVENT_FIELDS]; /* parallel to the type's */
};

struct td_ftrace_map {
    const struct mapping *by_number[EVENT_NUMBERS];
};

static const struct mapping *map_type(struct td_arena *arena, const struct td_event_type *type)
{
    g_autofree char *name = g_strconcat(type->name, "_format", NULL);
    struct mapping *mapping = TD_ARENA_NEW(arena, struct mapping);
    mapping->type = type;
    mapping->member =
        protobuf_c_message_descriptor_get_field_by_name(&pb__ftrace_event__descriptor, name);
    g_assert(mapping->member && mapping->member->id < EVENT_NUMBERS);
    for (size_t i = 0; type->fields[i].names[0]; i++) {
        mapping->fields[i] = protobuf_c_message_descriptor_get_field_by_name(
            mapping->member->descriptor, type->fields[i].names[0]);
        g_assert(mapping->fields[i] || type->fields[i].form == TD_FORM_OPTIONAL);
    }
    return mapping;
}

struct td_ftrace_map *td_ftrace_map_new(struct td_arena *arena)
{
    struct td_ftrace_map *map = TD_ARENA_NEW(arena, struct td_ftrace_map);
    for (size_t i = 0; i < td_event_type_count; i++) {
        const struct mapping *mapping = map_type(arena, &td_event_types[i]);
        map->by_number[mapping->member->id] = mapping;
    }
    return map;
}

static void count_unknown(struct td_tally *tally, const ProtobufCMessage *event)
{
    for (unsigned i = 0; i < event->n_unknown_fields; i++) {
        uint32_t number = event->unknown_fields[i].tag;
        const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(
            &pb__names__ftrace_event_name__descriptor, (int)number);
        if (number < FIRST_EVENT_NUMBER)
            td_count_unknown_field(tally, event->descriptor, number);
        else if (known)
            td_tally_add(tally, TD_Q_SKIPPED_EVENTS, td_str(known->name), 1);
        else
            td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "event %u", number);
    }
}

static void copy_fields(const struct mapping *mapping, const ProtobufCMessage *from,
                        struct td_event *event)
{
    event->kind = mapping->type->kind;
    for (size_t i = 0; mapping->type->fields[i].names[0]; i++) {
        const struct td_event_field *field = &mapping->type->fields[i];
        if (!mapping->fields[i]) {
            td_event_set_number(event, field, TD_NULL);
            continue;
        }
        const void *value = (const char *)from + mapping->fields[i]->offset;
        if (field->form == TD_FORM_TEXT)
            td_event_set_text(event, field, td_pb(*(const ProtobufCBinaryData *)value));
        else
            td_event_set_number(event, field, *(const int64_t *)value);
    }
    td_event_complete(event);
}

bool td_ftrace_event_unpack(const struct td_ftrace_map *map, struct td_scratch *scratch,
                            struct td_bytes message, struct td_event *event, struct td_error *err)
{
    const Pb__FtraceEvent *from =
        td_unpack_uncounted(scratch, &pb__ftrace_event__descriptor, message, err);
    if (!from)
        return false;
    *event = (struct td_event){.ts = td_time_clamp(from->timestamp),
                               .tid = from->common_fields ? from->common_fields->pid : 0,
                               .tgid = from->tgid,
                               .comm = td_pb(from->comm)};
    event->in_interrupt =
        from->common_fields && td_flags_show_interrupt(from->common_fields->flags);
    count_unknown(&scratch->tally, &from->base);

    const struct mapping *mapping = map->by_number[from->event_case];
    if (mapping) {
        const ProtobufCMessage *inner =
            *(ProtobufCMessage *const *)((const char *)from + mapping->member->offset);
        copy_fields(mapping, inner, event);
        td_count_unknown_fields(&scratch->tally, inner);
    }
    return true;
}
