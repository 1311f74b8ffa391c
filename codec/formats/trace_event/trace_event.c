/* The events are cut into chunks, and each is parsed twice, in parallel. The first pass takes the
 * metadata and finds the chunk's earliest time; the second hands events to the merge. */
#include "codec/formats/trace_event/trace_event.h"

#include "codec/core/pipeline.h"
#include "codec/formats/trace_event/document.h"
#include "codec/formats/trace_event/meaning.h"
#include "codec/formats/trace_event/system_trace.h"

#include <glib.h>

struct file {
    struct td_trace *trace;
    struct td_json_document document;
    struct td_json_meaning *meaning;
    struct td_error error; /* the first of those that applying an event gave */
};

struct scan {
    struct td_scratch scratch;
    int64_t first_time;
    TD_VEC(struct td_json_event) metadata;
};

static void scan_event(void *context, const struct td_json_event *event)
{
    struct scan *scan = context;
    if (event->phase == 'M')
        TD_VEC_PUSH(scan->scratch.arena.heap, &scan->metadata) = *event;
    else if (event->ts != TD_NULL)
        scan->first_time = MIN(scan->first_time, event->ts);
}

static bool scan_chunk(void *context, size_t task, void *result, struct td_error *err)
{
    const struct file *file = context;
    struct scan *scan = result;
    if (!scan->scratch.trace)
        scan->scratch = td_scratch_make(file->trace);
    td_arena_reset(&scan->scratch.arena);
    scan->first_time = TD_MAX_TIME;
    scan->metadata.count = 0;
    return td_json_events_read(
        file->document.chunks.items[task].bytes,
        (struct td_json_events){file->document.metadata.origin, scan_event, scan}, &scan->scratch,
        err);
}

/* The scan's tally is dropped: the second pass counts the same. */
static bool take_scan(void *context, size_t task, void *result, struct td_error *err)
{
    struct file *file = context;
    const struct scan *scan = result;
    file->document.chunks.items[task].first_time = scan->first_time;
    TD_VEC_EACH(event, &scan->metadata)
        td_json_meaning_describe(file->meaning, event);
    return td_trace_check(file->trace, 0, err);
}

struct selection {
    const struct td_json_meaning *meaning;
    struct td_batch *batch;
};

static void select_event(void *context, const struct td_json_event *event)
{
    const struct selection *selection = context;
    if (event->phase != 'M' &&
        td_json_meaning_accepts(selection->meaning, event, td_batch_scratch(selection->batch)))
        *(struct td_json_event *)td_batch_add(selection->batch) = *event;
}

static bool decode_chunk(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                         struct td_error *err)
{
    const struct file *file = context;
    struct selection selection = {file->meaning, batch};
    return td_json_events_read(
        chunk->bytes,
        (struct td_json_events){file->document.metadata.origin, select_event, &selection},
        td_batch_scratch(batch), err);
}

static void apply(void *context, void *event)
{
    struct file *file = context;
    if (file->error.code == TD_OK)
        td_json_meaning_apply(file->meaning, event, &file->error);
}

static bool decode_events(struct file *file, struct td_error *err)
{
    struct td_trace *trace = file->trace;
    file->meaning = td_json_meaning_new(trace);
    struct td_pipeline scan = {.task_count = file->document.chunks.count,
                               .result_size = sizeof(struct scan),
                               .context = file,
                               .produce = scan_chunk,
                               .consume = take_scan};
    struct td_merge merge = {.event_size = sizeof(struct td_json_event),
                             .decode = decode_chunk,
                             .source = file,
                             .apply = apply,
                             .target = file};
    if (!td_pipeline_run(&scan, trace->options->threads, err) ||
        !td_merge_run(trace, &merge, &file->document.chunks, err))
        return false;
    td_json_metadata_count_losses(trace, &file->document.metadata);
    if (file->error.code == TD_OK)
        return td_json_meaning_finish(file->meaning, err);
    *err = file->error;
    return false;
}

/* Kernel events come first, wherever the file has them: they say who had an id when. */
bool td_trace_event_decode(struct td_trace *trace, struct td_bytes content, struct td_error *err)
{
    struct file file = {.trace = trace};
    if (!td_json_document_read(trace, content, &file.document, err))
        return false;
    struct td_bytes system_trace = file.document.system_trace;
    if (system_trace.size && !td_system_trace_decode(trace, system_trace, err))
        return false;
    return trace->is_survey || decode_events(&file, err);
}
