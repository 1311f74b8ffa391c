#include "codec/formats/ftrace/raw/events.h"

#include "codec/formats/ftrace/states.h"

#include <glib.h>

struct td_raw_layout {
    struct td_format format;
    const struct td_event_type *type;                          /* NULL if we don't read it */
    const struct td_format_field *fields[TD_MAX_EVENT_FIELDS]; /* parallel to the type's, or NULL */
    const struct td_format_field *pid, *name, *start;          /* of a driver's marker */
    struct td_state_letters states;                            /* of a switch */
};

struct td_raw_events td_raw_events_make(struct td_heap *heap)
{
    return (struct td_raw_events){.strings = td_map_make(heap, sizeof(struct td_bytes))};
}

/* Kernels leave out names, optional numbers, and some the pid of a rename, but nothing else. */
static bool find_fields(struct td_raw_layout *layout)
{
    bool complete = true;
    for (size_t i = 0; layout->type->fields[i].names[0]; i++) {
        const struct td_event_field *field = &layout->type->fields[i];
        for (const char *const *name = field->names; *name && !layout->fields[i]; name++)
            layout->fields[i] = td_format_field(&layout->format, *name);
        complete &= layout->fields[i] || field->form == TD_FORM_TEXT ||
                    field->form == TD_FORM_FUNCTION || field->form == TD_FORM_OPTIONAL;
    }
    layout->pid = td_format_field(&layout->format, "pid");
    layout->name = td_format_field(&layout->format, "name");
    layout->start = td_format_field(&layout->format, "start");
    return complete || layout->type->kind == TD_EV_RENAME;
}

bool td_raw_events_add_formats(struct td_raw_events *events, struct td_trace *trace,
                               struct td_bytes text, struct td_error *err)
{
    for (struct td_format format; td_format_next(trace->heap, &text, &format);) {
        if (format.id > UINT16_MAX)
            continue;
        format.name = td_text_head(format.name);
        struct td_raw_layout *layout = TD_ARENA_NEW(&trace->arena, struct td_raw_layout);
        *layout = (struct td_raw_layout){.format = format, .type = td_event_type_find(format.name)};
        if (layout->type && !find_fields(layout))
            layout->type = NULL;
        if (layout->type && layout->type->kind == TD_EV_SWITCH)
            layout->states = td_state_letters_find(format.print_format);
        TD_VEC_AT(trace->heap, &events->by_id, (size_t)format.id) = layout;
        if (!td_trace_check_memory(trace, 0, err))
            return false;
    }
    return true;
}

void td_raw_events_add_string(struct td_raw_events *events, struct td_bytes line)
{
    struct td_bytes key, text, after;
    uint64_t address = 0;
    if (td_bytes_split(line, " : \"", &key, &text) && td_parse_hex(key, &address) &&
        td_bytes_split_last(text, '"', &text, &after))
        *(struct td_bytes *)td_map_put(&events->strings, address, 0) = td_text_head(text);
}

static const struct td_raw_layout *find_layout(const struct td_raw_events *events, uint16_t id)
{
    return id < events->by_id.count ? events->by_id.items[id] : NULL;
}

struct td_bytes td_raw_events_name(const struct td_raw_events *events, uint16_t id)
{
    const struct td_raw_layout *layout = find_layout(events, id);
    return layout ? layout->format.name : td_str("event");
}

static int64_t read_number(const struct td_format_field *field, struct td_reader *event)
{
    struct td_reader in = td_format_data(field, *event);
    int64_t number = td_format_read_number(&in, field->size, field->is_signed);
    event->failed |= in.failed;
    return number;
}

static struct td_bytes read_text(const struct td_raw_events *events,
                                 const struct td_format_field *field, struct td_reader *event)
{
    if (!field->element_size) { /* a pointer */
        const struct td_bytes *text =
            td_map_find(&events->strings, (uint64_t)read_number(field, event), 0);
        return text ? *text : TD_NO_BYTES;
    }
    struct td_reader in = td_format_data(field, *event);
    event->failed |= in.failed;
    return td_bytes_until_nul(td_reader_rest(&in));
}

static void read_fields(const struct td_raw_events *events, const struct td_raw_layout *layout,
                        struct td_reader *in, struct td_event *event)
{
    for (size_t i = 0; i < TD_MAX_EVENT_FIELDS; i++) {
        const struct td_event_field *field = &layout->type->fields[i];
        if (layout->fields[i] && field->form == TD_FORM_TEXT)
            td_event_set_text(event, field, read_text(events, layout->fields[i], in));
        else if (layout->fields[i])
            td_event_set_number(event, field, read_number(layout->fields[i], in));
        else if (field->form == TD_FORM_OPTIONAL)
            td_event_set_number(event, field, TD_NULL);
    }
    event->kind = layout->type->kind;
    if (event->kind == TD_EV_SWITCH)
        event->context_switch.prev_state =
            td_state_of_bits(&layout->states, event->context_switch.prev_state);
    if (event->kind == TD_EV_SYSCALL_ENTER || event->kind == TD_EV_SYSCALL_EXIT)
        event->syscall.name = td_event_syscall_name(layout->format.name);
    td_event_complete(event);
    if (event->kind == TD_EV_MARKER && layout->pid && layout->name && layout->start)
        event->marker = (struct td_marker){
            .kind = read_number(layout->start, in) == 1 ? TD_MARKER_BEGIN : TD_MARKER_END,
            .pid = (int32_t)read_number(layout->pid, in),
            .name = read_text(events, layout->name, in)};
}

void td_raw_event_read(const struct td_raw_events *events, struct td_reader in,
                       struct td_event *event, struct td_tally *tally)
{
    struct td_reader common = in;
    uint16_t id = td_read_u16(&common);
    event->in_interrupt = td_flags_show_interrupt(td_read_u8(&common));
    td_read_u8(&common); /* the preempt count */
    event->tid = (int32_t)td_read_u32(&common);

    const struct td_raw_layout *layout = find_layout(events, id);
    if (!layout) {
        td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "event %u", id);
    } else if (!layout->type) {
        td_tally_add(tally, TD_Q_SKIPPED_EVENTS, layout->format.name, 1);
    } else {
        read_fields(events, layout, &in, event);
        if (!in.failed)
            return;
        td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "unreadable %s", layout->type->name);
    }
    event->kind = TD_EV_SKIPPED;
}
