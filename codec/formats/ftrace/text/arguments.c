#include "codec/formats/ftrace/text/arguments.h"

#include "codec/core/table.h"
#include "codec/formats/ftrace/states.h"
#include "codec/model/kernel/block.h"

#include <glib.h>

static struct td_bytes up_to(struct td_bytes text, char mark)
{
    const uint8_t *end = text.size ? memchr(text.data, mark, text.size) : NULL;
    return end ? td_bytes_head(text, (size_t)(end - text.data)) : text;
}

/* "S", "D|K", "R+", back to the bits of prev_state. trace-cmd can print the number itself. */
static bool parse_state(struct td_bytes letters, int64_t *out)
{
    if (letters.size && g_ascii_isdigit(letters.data[0]) && td_parse_int_or_hex(letters, out))
        return true;
    *out = td_state_of_letters(letters);
    return letters.size;
}

/* "0xffffffc0081a2b3c" or "name+0x10/0x40[module]". */
static void set_function(struct td_event *event, const struct td_event_field *field,
                         struct td_bytes text)
{
    int64_t address = 0;
    if (td_parse_int_or_hex(text, &address))
        td_event_set_number(event, field, address);
    else
        td_event_set_text(event, &(struct td_event_field){.offset = field->offset + sizeof address},
                          up_to(text, '+'));
}

/* Not up_to: values are too short for memchr to pay. */
static struct td_bytes first_word(struct td_bytes text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] != ' ')
        size++;
    return td_bytes_head(text, size);
}

/* A number ends at a blank; a text is all of `value`. */
static bool set_field(struct td_event *event, const struct td_event_field *field,
                      struct td_bytes value)
{
    int64_t number = 0;
    bool ok = true;
    switch (field->form) {
    case TD_FORM_TEXT: /* the kernel prints "<...>" for a name that it has forgotten */
        td_event_set_text(event, field,
                          td_bytes_head(value, td_bytes_is(value, "<...>") ? 0 : value.size));
        return true;
    case TD_FORM_FUNCTION:
        set_function(event, field, first_word(value));
        return true;
    case TD_FORM_NUMBER:
    case TD_FORM_OPTIONAL:
        ok = td_parse_int_or_hex(first_word(value), &number);
        break;
    case TD_FORM_HEX:
        ok = td_parse_hex(first_word(value), (uint64_t *)&number);
        break;
    case TD_FORM_STATE:
        ok = parse_state(first_word(value), &number);
        break;
    }
    td_event_set_number(event, field, number);
    return ok;
}

static inline bool is_called(const struct td_event_field *field, struct td_bytes key)
{
    for (size_t i = 0; field->names[i]; i++)
        if (td_bytes_equal(key, td_bytes(field->names[i], field->name_sizes[i])))
            return true;
    return false;
}

/* The search begins at `likely`, since fields come in the table's order. */
static const struct td_event_field *find_field(const struct td_event_type *type,
                                               const struct td_event_field *likely,
                                               struct td_bytes key)
{
    const struct td_event_field *field = likely;
    do {
        if (is_called(field, key))
            return field;
        field = field->names[0] ? field + 1 : type->fields;
    } while (field != likely);
    return NULL;
}

/* Moves `text` past the next "key=" that names a field. `before` is what was passed over. */
static inline const struct td_event_field *next_field(const struct td_event_type *type,
                                                      const struct td_event_field *likely,
                                                      struct td_bytes *text,
                                                      struct td_bytes *before)
{
    const uint8_t *start = text->data, *end = start + text->size, *sign = NULL;
    for (const uint8_t *at = start; (sign = memchr(at, '=', (size_t)(end - at))); at = sign + 1) {
        const uint8_t *blank = memrchr(at, ' ', (size_t)(sign - at)), *key = blank ? blank + 1 : at;
        const struct td_event_field *field =
            blank || at == start ? find_field(type, likely, td_bytes(key, (size_t)(sign - key)))
                                 : NULL;
        if (field) {
            *before = td_bytes(start, blank ? (size_t)(blank - start) : 0);
            *text = td_bytes(sign + 1, (size_t)(end - sign - 1));
            return field;
        }
    }
    *before = *text;
    return NULL;
}

/* "key=value key=value". Names hold blanks, so a value runs to the next key that we know. */
static bool parse_pairs(const struct td_event_type *type, struct td_bytes text,
                        struct td_event *event)
{
    unsigned seen = 0;
    struct td_bytes value;
    for (const struct td_event_field *field = next_field(type, type->fields, &text, &value),
                                     *next = NULL;
         field; field = next) {
        next = next_field(type, field + 1, &text, &value);
        if (set_field(event, field, value))
            seen |= 1U << (field - type->fields);
    }
    for (unsigned i = 0; type->fields[i].names[0]; i++) {
        if (seen >> i & 1 || type->fields[i].form == TD_FORM_TEXT)
            continue;
        if (type->fields[i].form != TD_FORM_OPTIONAL)
            return false;
        td_event_set_number(event, &type->fields[i], TD_NULL);
    }
    return true;
}

/* Under the name "print", the writing function or its address can come first. */
static struct td_bytes marker_text(struct td_bytes text)
{
    struct td_bytes writer;
    if (td_bytes_starts(text, "0x") || td_bytes_starts(text, "tracing_mark_write"))
        td_bytes_split(text, ": ", &writer, &text);
    return text;
}

/* "name state=5 cpu_id=0", or from the clk_ events "name 5" and "name". */
static bool parse_clock(const struct td_event_type *type, struct td_bytes text,
                        struct td_event *event)
{
    struct td_bytes value, before;
    if (!td_bytes_split(text, " cpu_id=", &before, &value) ||
        !td_parse_int_or_hex(first_word(value), &event->power.cpu))
        event->power.cpu = TD_NULL;
    event->power.name = text;
    bool has_value = td_bytes_split(text, " state=", &event->power.name, &value) ||
                     (type->kind == TD_EV_CLOCK_RATE &&
                      td_bytes_split_last(text, ' ', &event->power.name, &value));
    return type->kind != TD_EV_CLOCK_RATE ||
           (has_value && td_parse_int_or_hex(first_word(value), &event->power.value));
}

/* How trace-cmd prints a task: "name:tid [priority]". `rest` is what follows. */
static bool parse_short_task(struct td_bytes text, struct td_bytes *comm, int64_t *tid,
                             int64_t *priority, struct td_bytes *rest)
{
    struct td_bytes task, tid_text, priority_text;
    return td_bytes_split_last(text, '[', &task, rest) &&
           td_bytes_split(*rest, "]", &priority_text, rest) &&
           td_bytes_split_last(td_bytes_trim_end(task), ':', comm, &tid_text) &&
           td_parse_int(tid_text, tid) && td_parse_int(priority_text, priority);
}

/* "name:1 [120] S ==> name:2 [120]" */
static bool parse_short_switch(struct td_bytes text, struct td_event *event)
{
    struct td_bytes prev, next, letters, rest;
    int64_t prev_priority = 0, *state = &event->context_switch.prev_state;
    if (!td_bytes_split(text, " ==> ", &prev, &next) ||
        !parse_short_task(prev, &event->context_switch.prev_comm, &event->context_switch.prev_tid,
                          &prev_priority, &letters) ||
        !parse_short_task(next, &event->context_switch.next_comm, &event->context_switch.next_tid,
                          &event->context_switch.next_priority, &rest) ||
        !parse_state(td_bytes_trim(letters), state))
        return false;
    if (td_bytes_contains(letters, "W")) /* older releases' letter for the kernel's I or K */
        *state = (*state & ~TD_STATE_UNKNOWN) | TD_STATE_IDLE_OR_KILLABLE;
    return true;
}

/* "name:1 [120] CPU:003" */
static bool parse_short_wakeup(struct td_bytes text, struct td_event *event)
{
    struct td_bytes rest, before, cpu;
    int64_t priority = 0;
    if (!parse_short_task(text, &event->task.comm, &event->task.tid, &priority, &rest))
        return false;
    if (!td_bytes_split(rest, "CPU:", &before, &cpu) ||
        !td_parse_int(first_word(cpu), &event->task.target_cpu))
        event->task.target_cpu = TD_NULL;
    return true;
}

/* "machine_suspend[3] begin" */
static bool parse_suspend(struct td_bytes text, struct td_event *event)
{
    struct td_bytes rest;
    event->suspend.begins = td_bytes_ends(text, "] begin");
    return td_bytes_split(text, "[", &event->suspend.action, &rest) &&
           (event->suspend.begins || td_bytes_ends(text, "] end"));
}

/*                    entry                      exit
 * raw_syscalls       sys_enter: NR 63 (3, 0)    sys_exit: NR 63 = 1
 * syscalls           sys_read(fd: 3)            sys_read -> 0x1
 * from trace-cmd     sys_enter_read: fd: 3      sys_exit_read: 0x1 */
static bool parse_syscall(bool is_exit, struct td_bytes text, struct td_event *event)
{
    struct td_bytes word = up_to(up_to(first_word(text), ':'), '('), before, ret;
    struct td_bytes rest = td_bytes_skip(text, word.size);
    if (td_bytes_starts(rest, ":") && td_event_syscall_name(word).size) {
        event->syscall.name = td_event_syscall_name(word);
    } else if (!td_bytes_starts(rest, ":")) {
        event->syscall.name = td_bytes_skip(word, strlen("sys_"));
        if (!event->syscall.name.size)
            return false;
    } else if (!td_bytes_split(rest, " NR ", &before, &rest) ||
               !td_parse_int(first_word(rest), &event->syscall.number)) {
        return false;
    }
    return !is_exit || (td_bytes_split_last(rest, ' ', &before, &ret) &&
                        td_parse_int_or_hex(ret, &event->syscall.ret));
}

static struct td_bytes take_word(struct td_bytes *text)
{
    struct td_bytes word = first_word(*text);
    *text = td_bytes_skip(*text, word.size + 1);
    return word;
}

/* "8,0 WS 4096 () 1234 + 8 [comm]"; a completion is "8,0 WS () 1234 + 8 [error]". Newer kernels
 * have a priority before the bracket. */
static bool parse_block(bool is_complete, struct td_bytes text, struct td_event *event)
{
    struct td_bytes major_text, minor_text, skipped;
    int64_t major = 0, minor = 0;
    if (!td_bytes_split(take_word(&text), ",", &major_text, &minor_text) ||
        !td_parse_int(major_text, &major) || !td_parse_int(minor_text, &minor))
        return false;
    event->block.device = (int64_t)((uint64_t)major << TD_MINOR_BITS | (uint64_t)minor);
    event->block.rwbs = take_word(&text);
    if (!td_parse_int(first_word(text), &event->block.bytes))
        event->block.bytes = TD_NULL;
    if (!td_bytes_split(text, ") ", &skipped, &text))
        return false;

    struct td_bytes sector = take_word(&text);
    if (td_bytes_is(sector, "18446744073709551615")) /* none */
        sector = td_str("-1");
    if (!td_parse_int(sector, &event->block.sector) || !td_bytes_is(take_word(&text), "+") ||
        !td_parse_int(take_word(&text), &event->block.sectors))
        return false;
    if (!is_complete || !td_bytes_split(text, "[", &skipped, &text) ||
        !td_parse_int(up_to(text, ']'), &event->block.error))
        event->block.error = TD_NULL;
    return true;
}

bool td_text_arguments_parse(const struct td_event_type *type, struct td_bytes text,
                             struct td_event *event)
{
    struct td_bytes before, after;
    switch (type->kind) {
    case TD_EV_MARKER:
        event->text = marker_text(text);
        return true;
    case TD_EV_SWITCH:
        return parse_pairs(type, text, event) || parse_short_switch(text, event);
    case TD_EV_WAKEUP:
    case TD_EV_WAKEUP_NEW:
    case TD_EV_WAKING:
        return parse_pairs(type, text, event) || parse_short_wakeup(text, event);
    case TD_EV_SUSPEND:
        return parse_suspend(text, event);
    case TD_EV_CLOCK_RATE:
    case TD_EV_CLOCK_ENABLE:
    case TD_EV_CLOCK_DISABLE:
        return parse_clock(type, text, event);
    case TD_EV_IPI_ENTRY:
    case TD_EV_IPI_EXIT: /* "(reason)" */
        event->irq.name = td_bytes_head(td_bytes_skip(text, 1), text.size - 2);
        return td_bytes_starts(text, "(") && td_bytes_ends(text, ")");
    case TD_EV_SYSCALL_ENTER:
    case TD_EV_SYSCALL_EXIT:
        return parse_syscall(type->kind == TD_EV_SYSCALL_EXIT, text, event);
    case TD_EV_BLOCK_INSERT:
    case TD_EV_BLOCK_ISSUE:
    case TD_EV_BLOCK_COMPLETE:
        return parse_block(type->kind == TD_EV_BLOCK_COMPLETE, text, event);
    case TD_EV_WORK_START: /* "work struct 0x1: function name" */
        return td_bytes_split(text, ": function ", &before, &after) &&
               set_field(event, type->fields, after);
    case TD_EV_RENAME: /* the pid can be absent, and a key that we don't know ends the name */
        td_bytes_split(text, " oom_score_adj=", &text, &after);
        parse_pairs(type, text, event);
        return event->task.comm.data;
    default:
        return parse_pairs(type, text, event);
    }
}
