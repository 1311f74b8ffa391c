#include "codec/formats/trace_event/event.h"

#include "codec/core/json_stream.h"
#include "codec/formats/trace_event/microseconds.h"

#include <glib.h>
#include <inttypes.h>

enum path {
    EVENT,
    PHASE,
    TS,
    DUR,
    NAME,
    CATEGORY,
    PID,
    TID,
    ID,
    ID2,
    GLOBAL_ID,
    LOCAL_ID,
    SCOPE,
    REACH,
    ARGUMENTS,
    ARGUMENT,
    OTHER,
};

static const char *const paths[] = {
    [EVENT] = "[]",
    [PHASE] = "[].ph",
    [TS] = "[].ts",
    [DUR] = "[].dur",
    [NAME] = "[].name",
    [CATEGORY] = "[].cat",
    [PID] = "[].pid",
    [TID] = "[].tid",
    [ID] = "[].id",
    [ID2] = "[].id2",
    [GLOBAL_ID] = "[].id2.global",
    [LOCAL_ID] = "[].id2.local",
    [SCOPE] = "[].scope",
    [REACH] = "[].s",
    [ARGUMENTS] = "[].args",
    [ARGUMENT] = "[].args.*",
    [OTHER] = "[].*",
};

static const struct td_json_event no_event = {.ts = TD_NULL, .dur = TD_NULL};

struct parser {
    struct td_json_events reader;
    struct td_scratch *scratch;
    struct td_json_event event;
    bool has_members;
    TD_VEC(struct td_json_argument) arguments;
};

static struct td_bytes keep(struct parser *parser, struct td_bytes text)
{
    return td_arena_copy(&parser->scratch->arena, text);
}

static char letter(struct td_bytes text)
{
    return (char)(text.size == 1 ? text.data[0] : 0);
}

/* Some writers end the array with {}, to have something after the last comma. */
static void end_event(struct parser *parser, enum td_json_kind kind)
{
    struct td_json_event *event = &parser->event;
    size_t size = parser->arguments.count * sizeof *event->arguments;
    event->arguments = (const void *)keep(parser, td_bytes(parser->arguments.items, size)).data;
    event->argument_count = parser->arguments.count;
    if (parser->has_members || kind != TD_JSON_END)
        parser->reader.take(parser->reader.context, event);
    *event = no_event;
    parser->has_members = false;
    parser->arguments.count = 0;
}

static int64_t time_of(const struct parser *parser, struct td_bytes text)
{
    int64_t ns = td_microseconds_parse(text), origin = parser->reader.origin;
    return ns == TD_NULL || ns > TD_MAX_TIME - origin ? TD_NULL : ns + origin;
}

static void add_argument(struct parser *parser, const struct td_json_value *value)
{
    struct td_scratch *scratch = parser->scratch;
    if (value->kind == TD_JSON_END)
        td_tally_add(&scratch->tally, TD_Q_SKIPPED_FIELDS, td_str("nested args"), 1);
    else
        TD_VEC_PUSH(scratch->arena.heap, &parser->arguments) =
            (struct td_json_argument){keep(parser, value->key), keep(parser, value->text)};
}

static bool take_value(void *context, const struct td_json_value *value)
{
    struct parser *parser = context;
    struct td_json_event *event = &parser->event;
    struct td_bytes *const texts[G_N_ELEMENTS(paths)] = {
        [NAME] = &event->name,   [CATEGORY] = &event->category,
        [PID] = &event->pid,     [TID] = &event->tid,
        [ID] = &event->id,       [GLOBAL_ID] = &event->id,
        [LOCAL_ID] = &event->id, [SCOPE] = &event->scope};
    if (texts[value->path])
        *texts[value->path] = keep(parser, value->text);
    parser->has_members |= value->path != EVENT;

    switch (value->path) {
    case EVENT:
        end_event(parser, value->kind);
        return !td_heap_exceeded(parser->scratch->arena.heap, 0);
    case PHASE:
        event->phase = letter(value->text);
        break;
    case TS:
        event->ts = time_of(parser, value->text);
        break;
    case DUR:
        event->dur = td_microseconds_parse(value->text);
        break;
    case LOCAL_ID:
    case GLOBAL_ID:
        event->id_is_local = value->path == LOCAL_ID;
        event->id_is_global = value->path == GLOBAL_ID;
        break;
    case REACH:
        event->reach = letter(value->text);
        break;
    case ARGUMENT:
        add_argument(parser, value);
        return !td_heap_exceeded(parser->scratch->arena.heap, 0);
    case OTHER:
        td_tally_add(&parser->scratch->tally, TD_Q_SKIPPED_FIELDS, value->key, 1);
        break;
    default:
        break;
    }
    return true;
}

bool td_json_events_read(struct td_bytes chunk, struct td_json_events reader,
                         struct td_scratch *scratch, struct td_error *err)
{
    struct td_heap *heap = scratch->arena.heap;
    struct parser parser = {.reader = reader, .scratch = scratch, .event = no_event};
    struct td_json *json = td_json_open(
        heap, (struct td_json_reader){paths, G_N_ELEMENTS(paths), take_value, &parser, true});
    td_json_feed(json, td_str("["));
    td_json_feed(json, chunk);
    td_json_feed(json, td_str("]"));
    bool ok = td_json_close(json);
    td_heap_release(heap, parser.arguments.items);
    uint64_t start = td_trace_offset(scratch->trace, chunk.data);
    return ok || (td_trace_check_memory(scratch->trace, 0, err) &&
                  td_fail(err, TD_E_MALFORMED,
                          "an event between bytes %" PRIu64 " and %" PRIu64 " is not valid JSON",
                          start, start + chunk.size));
}
