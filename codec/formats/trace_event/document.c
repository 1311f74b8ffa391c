#include "codec/formats/trace_event/document.h"

#include "codec/formats/trace_event/outline.h"

#include <glib.h>
#include <inttypes.h>

enum {
    HEAD_SIZE = 1 << 20, /* in which an array must show a phase */
    CHUNK_BYTES = TD_TASK_BYTES / 4,
};

struct walk {
    struct td_trace *trace;
    struct td_json_document *document;
    struct td_bytes rest;
};

/* A writer that was killed can leave zeros at the end. */
static struct td_bytes content_of(struct td_bytes file)
{
    td_outline_take_mark(&file, TD_BYTE_ORDER_MARK);
    return td_bytes_trim_end(file);
}

bool td_trace_event_recognise(struct td_bytes file)
{
    struct td_bytes rest = content_of(file), name, value;
    if (td_outline_take_mark(&rest, "["))
        return td_outline_take_mark(&rest, "{") &&
               td_bytes_contains(td_bytes_head(rest, HEAD_SIZE), "\"ph\"");
    for (const char *mark = "{";
         td_outline_take_mark(&rest, mark) && td_outline_take_name(&rest, &name); mark = ",") {
        if (td_bytes_is(name, "traceEvents") || td_bytes_is(name, "systemTraceEvents"))
            return true;
        td_outline_take_value(&rest, &value);
    }
    return false;
}

/* Where `wanted` does not come, the file is damaged, unless it has ended. */
static bool stop(struct walk *walk, const char *wanted, struct td_error *err)
{
    if (walk->rest.size)
        return td_fail(err, TD_E_MALFORMED, "the JSON lacks %s at byte %" PRIu64, wanted,
                       td_trace_offset(walk->trace, walk->rest.data));
    walk->trace->summary->unfinished = true;
    return true;
}

static void add_event(struct walk *walk, struct td_bytes event, bool is_first)
{
    td_chunks *chunks = &walk->document->chunks;
    struct td_bytes *last = is_first ? NULL : &chunks->items[chunks->count - 1].bytes;
    if (last && last->size < CHUNK_BYTES)
        last->size = (size_t)(event.data - last->data) + event.size;
    else
        TD_VEC_PUSH(walk->trace->heap, chunks) = (struct td_chunk){.bytes = event};
}

/* After the opening bracket. The format allows a last comma, and a file that ends in place of the
 * closing bracket, for the sake of writers that only append. */
static bool read_events(struct walk *walk, struct td_error *err)
{
    bool more = true;
    for (bool is_first = true; !td_outline_take_mark(&walk->rest, "]") && walk->rest.size;
         is_first = false) {
        struct td_bytes event;
        if (!more)
            return stop(walk, "a comma", err);
        bool is_whole = td_outline_take_value(&walk->rest, &event);
        if (!is_whole)
            td_trace_count(walk->trace, TD_Q_SKIPPED_BYTES, "after the last whole event",
                           event.size);
        if (!is_whole || !event.size)
            return stop(walk, "an event", err);
        if (!td_trace_check_record(walk->trace, "event", event.data, event.size, err))
            return false;
        add_event(walk, event, is_first);
        more = td_outline_take_mark(&walk->rest, ",");
    }
    return true;
}

static bool read_member(struct walk *walk, struct td_bytes name, struct td_error *err)
{
    if (td_bytes_is(name, "traceEvents"))
        return td_outline_take_mark(&walk->rest, "[") ? read_events(walk, err)
                                                      : stop(walk, "an array of events", err);
    struct td_bytes value;
    bool is_whole = td_outline_take_value(&walk->rest, &value);
    if (!value.size)
        return stop(walk, "a value", err);
    if (td_json_metadata_is_named(name))
        return !is_whole ||
               td_json_metadata_read(walk->trace, value, &walk->document->metadata, err);
    if (td_bytes_is(name, "systemTraceEvents") && td_bytes_starts(value, "\"") &&
        !walk->document->system_trace.size)
        walk->document->system_trace = value;
    else if (!td_bytes_is(name, "displayTimeUnit"))
        td_tally_add(&walk->trace->tally, TD_Q_SKIPPED_RECORDS, name, 1);
    return true;
}

/* After the opening brace. */
static bool read_members(struct walk *walk, struct td_error *err)
{
    do {
        struct td_bytes name;
        if (!td_outline_take_name(&walk->rest, &name))
            return stop(walk, "a member's name", err);
        if (!read_member(walk, name, err))
            return false;
    } while (td_outline_take_mark(&walk->rest, ","));
    return td_outline_take_mark(&walk->rest, "}") || stop(walk, "a comma", err);
}

bool td_json_document_read(struct td_trace *trace, struct td_bytes file,
                           struct td_json_document *out, struct td_error *err)
{
    struct walk walk = {trace, out, content_of(file)};
    *out = (struct td_json_document){0};
    bool ok = td_outline_take_mark(&walk.rest, "[")
                  ? read_events(&walk, err)
                  : td_outline_take_mark(&walk.rest, "{") && read_members(&walk, err);
    if (ok && walk.rest.size)
        return td_fail(err, TD_E_MALFORMED, "the JSON ends at byte %" PRIu64 ", and more follows",
                       td_trace_offset(trace, walk.rest.data));
    return ok;
}
