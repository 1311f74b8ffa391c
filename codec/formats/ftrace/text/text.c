/* The text is cut into chunks of whole lines. A first pass finds each one's earliest time, since
 * lines can be out of order; the timeline then parses them. Both run in parallel. */
#include "codec/formats/ftrace/text/text.h"

#include "codec/core/pipeline.h"
#include "codec/formats/ftrace/text/arguments.h"
#include "codec/formats/ftrace/text/line.h"
#include "codec/formats/ftrace/text/listing.h"
#include "codec/model/kernel/timeline.h"

#include <glib.h>
#include <inttypes.h>

struct text {
    struct td_trace *trace;
    td_chunks chunks;
};

/* A line that tells of dropped events. */
struct loss {
    int64_t cpu; /* -1 if it does not say */
    int64_t count;
};

static bool number_between(struct td_bytes line, const char *start, const char *end, int64_t *out)
{
    struct td_bytes before, after;
    return td_bytes_split(line, start, &before, &after) &&
           td_bytes_split(after, end, &before, &after) && td_parse_int(before, out) && *out >= 0;
}

static bool parse_loss(struct td_bytes line, struct loss *out)
{
    static const char header[] = "# entries-in-buffer/entries-written: ";
    int64_t kept = 0, written = 0;
    *out = (struct loss){.cpu = -1};
    if (td_bytes_starts(line, header) && number_between(line, ": ", "/", &kept) &&
        number_between(td_bytes_skip(line, strlen(header)), "/", " ", &written)) {
        out->count = MAX(written - kept, 0);
        return true;
    }
    /* The kernel's "CPU:0 [LOST 12 EVENTS]", trace-cmd's "CPU:0 [12 EVENTS DROPPED]". */
    if (td_bytes_starts(line, "CPU:") && td_bytes_contains(line, "EVENTS") &&
        number_between(line, "CPU:", " [", &out->cpu)) {
        if (!number_between(line, "[LOST ", " EVENTS", &out->count) &&
            !number_between(line, "[", " EVENTS", &out->count))
            out->count = 1;
        return out->cpu < TD_MAX_CPUS;
    }
    /* This CPU's earlier events were overwritten. The header has counted them. */
    return number_between(line, "##### CPU ", " buffer started", &out->cpu) &&
           out->cpu < TD_MAX_CPUS;
}

static struct td_bytes take_line(struct td_bytes *text)
{
    static const char mark[] = "\xef\xbb\xbf"; /* of byte order; joined files have several */
    struct td_bytes line = td_bytes_take_line(text);
    return td_bytes_trim(td_bytes_starts(line, mark) ? td_bytes_skip(line, strlen(mark)) : line);
}

/* From the header or the first event on. No value if binary data or the end comes first. */
static struct td_bytes find_start(struct td_bytes file)
{
    struct td_text_line event;
    struct loss loss;
    for (struct td_bytes rest = file, start = file; rest.size; start = rest) {
        struct td_bytes line = take_line(&rest);
        if (memchr(start.data, '\0', start.size - rest.size))
            break;
        if (td_bytes_starts(line, "# tracer:") || td_bytes_contains(line, "\r# tracer:") ||
            parse_loss(line, &loss) || td_text_line_parse(line, &event))
            return start;
    }
    return TD_NO_BYTES;
}

bool td_text_recognise(struct td_bytes file)
{
    return find_start(file).data;
}

static void count_line(struct td_tally *tally, struct td_bytes line)
{
    bool is_header = td_bytes_starts(line, "#") || td_bytes_starts(line, "cpus="); /* trace-cmd's */
    if (line.size && !is_header)
        td_tally_add(tally, TD_Q_SKIPPED_RECORDS, td_str("unreadable line"), 1);
}

/* Only at the start of a line: elsewhere it is part of a name. */
static struct td_bytes up_to_end_tag(struct td_bytes body)
{
    for (struct td_bytes rest = body, line = body; rest.size; line = rest)
        if (td_bytes_starts(take_line(&rest), "</script>"))
            return td_bytes_head(body, body.size - line.size);
    return body;
}

/* Without a web page around it, or console text above it. */
static struct td_bytes find_body(struct td_trace *trace, struct td_bytes file)
{
    struct td_bytes body = find_start(file), above = td_bytes_head(file, file.size - body.size);
    if (td_bytes_contains(above, "<script")) {
        return up_to_end_tag(body);
    }
    while (above.size)
        count_line(&trace->tally, take_line(&above));
    return body;
}

static void cut_chunks(struct text *text, struct td_bytes body)
{
    while (body.size) {
        struct td_bytes rest = td_bytes_skip(body, TD_TASK_BYTES);
        td_bytes_take_line(&rest);
        TD_VEC_PUSH(text->trace->heap, &text->chunks) =
            (struct td_chunk){.bytes = td_bytes_head(body, body.size - rest.size)};
        body = rest;
    }
}

static bool find_first_time(void *context, size_t task, void *result,
                            G_GNUC_UNUSED struct td_error *err)
{
    const struct text *text = context;
    int64_t first = TD_MAX_TIME;
    struct td_text_line line;
    for (struct td_bytes rest = text->chunks.items[task].bytes; rest.size;) {
        struct td_bytes bytes = take_line(&rest);
        if (td_text_line_may_precede(bytes, first) && td_text_line_parse(bytes, &line))
            first = MIN(first, line.ts);
    }
    *(int64_t *)result = first;
    return true;
}

static bool note_first_time(void *context, size_t task, void *result, struct td_error *err)
{
    struct text *text = context;
    text->chunks.items[task].first_time = *(int64_t *)result;
    return td_trace_check(text->trace, 0, err);
}

static void read_event(const struct td_text_line *line, struct td_event *event,
                       struct td_tally *tally)
{
    *event = (struct td_event){
        .ts = line->ts, .cpu = line->cpu, .tid = line->tid, .tgid = line->tgid, .comm = line->comm};
    const struct td_event_type *type = td_event_type_find(line->event);
    if (!type) {
        td_tally_add(tally, TD_Q_SKIPPED_EVENTS, line->event, 1);
    } else if (td_text_arguments_parse(type, line->arguments, event)) {
        event->kind = type->kind;
        td_event_complete(event);
    } else {
        g_autofree char *subject = g_strconcat("unreadable ", type->name, NULL);
        td_tally_add(tally, TD_Q_SKIPPED_EVENTS, td_str(subject), 1);
    }
}

static bool decode_chunk(G_GNUC_UNUSED const void *context, const struct td_chunk *chunk,
                         struct td_batch *batch, G_GNUC_UNUSED struct td_error *err)
{
    struct td_tally *tally = &td_batch_scratch(batch)->tally;
    struct td_text_line line;
    struct loss loss;
    int64_t now = chunk->first_time;
    for (struct td_bytes rest = chunk->bytes; rest.size;) {
        struct td_bytes text = take_line(&rest);
        if (td_text_line_parse(text, &line)) {
            read_event(&line, td_batch_add(batch), tally);
            now = line.ts;
        } else if (!parse_loss(text, &loss)) {
            count_line(tally, text);
        } else if (loss.cpu < 0) {
            td_tally_add(tally, TD_Q_LOST_EVENTS, td_str("ftrace"), (uint64_t)loss.count);
        } else {
            td_batch_add_loss(batch, (uint32_t)loss.cpu, now, (uint64_t)loss.count);
        }
    }
    return true;
}

bool td_text_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct text text = {.trace = trace};
    struct td_bytes body = find_body(trace, file), first_line = body;
    if (td_bytes_contains(td_bytes_trim(td_bytes_take_line(&first_line)), "\r"))
        return td_fail(err, TD_E_UNKNOWN_FORMAT,
                       "the text's lines end in CR alone, not LF or CRLF");
    uint64_t skipped_above = trace->tally.totals[TD_Q_SKIPPED_RECORDS];
    cut_chunks(&text, body);

    struct td_pipeline scan = {.task_count = text.chunks.count,
                               .result_size = sizeof(int64_t),
                               .context = &text,
                               .produce = find_first_time,
                               .consume = note_first_time};
    struct td_kernel_symbols symbols = td_kernel_symbols_make(trace->heap);
    struct td_event_source source = {.chunks = &text.chunks,
                                     .decode = decode_chunk,
                                     .symbols = &symbols,
                                     .lookups_are_final = true};
    if (!td_pipeline_run(&scan, trace->options->threads, err) ||
        !td_timeline_run(trace, &source, err))
        return false;
    td_text_listing_read(trace, td_bytes_head(file, (size_t)(body.data - file.data)));
    td_text_listing_read(trace, td_bytes_skip(file, (size_t)(body.data - file.data) + body.size));

    uint64_t unreadable = trace->tally.totals[TD_Q_SKIPPED_RECORDS] - skipped_above;
    if (trace->summary->events || unreadable <= 1) /* one can be a cut line */
        return true;
    return td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "none of the %" PRIu64 " lines below the ftrace header reads as "
                   "\"name-tid [cpu] seconds.fraction: event: arguments\"",
                   unreadable);
}
