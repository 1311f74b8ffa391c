/* The text is cut into chunks of whole lines. A first pass finds each one's earliest time, since
 * lines can be out of order; the timeline then parses them. Both run in parallel. */
#include "codec/formats/ftrace/text/text.h"

#include "codec/core/pipeline.h"
#include "codec/formats/ftrace/text/arguments.h"
#include "codec/formats/ftrace/text/line.h"
#include "codec/formats/ftrace/text/listing.h"
#include "codec/formats/ftrace/text/notes.h"
#include "codec/formats/ftrace/text/parts.h"
#include "codec/model/kernel/timeline.h"

#include <glib.h>
#include <inttypes.h>

struct text {
    struct td_trace *trace;
    td_chunks chunks;
};

bool td_text_recognise(struct td_bytes file)
{
    return td_text_find_start(file).data;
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
    *(int64_t *)result = td_text_first_time(text->chunks.items[task].bytes);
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
    *event = (struct td_event){.ts = line->ts,
                               .cpu = line->cpu,
                               .tid = line->tid,
                               .tgid = line->tgid,
                               .comm = line->comm,
                               .in_interrupt = line->in_interrupt};
    const struct td_event_type *type = td_event_type_find(line->event);
    if (!type) {
        td_tally_add(tally, TD_Q_SKIPPED_EVENTS, line->event, 1);
    } else if (td_text_arguments_parse(type, line->arguments, event)) {
        event->kind = type->kind;
        td_event_complete(event);
    } else {
        td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "unreadable %s", type->name);
    }
}

static bool decode_chunk(G_GNUC_UNUSED const void *context, const struct td_chunk *chunk,
                         struct td_batch *batch, G_GNUC_UNUSED struct td_error *err)
{
    struct td_tally *tally = &td_batch_scratch(batch)->tally;
    struct td_text_line line;
    struct td_text_loss loss;
    int64_t now = chunk->first_time;
    for (struct td_bytes rest = chunk->bytes; rest.size;) {
        struct td_bytes text = td_text_line_take(&rest);
        if (td_text_line_parse(text, &line)) {
            read_event(&line, td_batch_add(batch), tally);
            now = line.ts;
        } else if (!td_text_loss_parse(text, &loss)) {
            td_text_note_count(tally, text);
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
    struct td_text_parts parts;
    if (!td_text_parts_find(trace, file, &parts, err))
        return false;
    struct td_bytes first_line = parts.events.items[0];
    if (td_bytes_contains(td_bytes_trim(td_bytes_take_line(&first_line)), "\r"))
        return td_fail(err, TD_E_UNKNOWN_FORMAT,
                       "the text's lines end in CR alone, not LF or CRLF");
    uint64_t skipped_above = trace->tally.totals[TD_Q_SKIPPED_RECORDS];
    TD_VEC_EACH(part, &parts.events)
        cut_chunks(&text, *part);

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
    TD_VEC_EACH(listing, &parts.listings)
        td_text_listing_read(trace, *listing);

    uint64_t unreadable = trace->tally.totals[TD_Q_SKIPPED_RECORDS] - skipped_above;
    if (trace->summary->events || unreadable <= 1) /* one can be a cut line */
        return true;
    return td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "none of the %" PRIu64 " lines below the ftrace header reads as "
                   "\"name-tid [cpu] seconds.fraction: event: arguments\"",
                   unreadable);
}
