#include "codec/decode.h"

#include "codec/core/no_events.h"
#include "codec/core/owners.h"
#include "codec/formats/ftrace/raw/raw.h"
#include "codec/formats/ftrace/text/text.h"
#include "codec/formats/htrace/htrace.h"
#include "codec/formats/perf/perf.h"
#include "codec/formats/perfetto/perfetto.h"
#include "codec/formats/results/file.h"
#include "codec/formats/trace_event/trace_event.h"
#include "codec/formats/tracedat/tracedat.h"
#include "codec/formats/wrappers/unwrap.h"
#include "codec/metrics/by_slice.h"
#include "codec/metrics/by_task.h"
#include "codec/metrics/by_wait.h"
#include "codec/metrics/metrics.h"
#include "codec/model/app/android/launches.h"
#include "codec/model/stacks/stages.h"

#include <glib.h>

#define QUALITY_COLUMNS(X) \
    X(TEXT, kind)          \
    X(TEXT, subject)       \
    X(I64, count)
TD_TABLE(quality, TD_ROWS, QUALITY_COLUMNS);

static const struct format {
    const char *name;
    bool (*recognise)(struct td_bytes file);
    bool (*decode)(struct td_trace *trace, struct td_bytes file, struct td_error *err);
} formats[] = {
    {"htrace", td_htrace_recognise, td_htrace_decode},
    {"perf", td_perf_recognise, td_perf_decode},
    {"raw", td_raw_recognise, td_raw_decode},
    {"tracedat", td_tracedat_recognise, td_tracedat_decode},
    {"json", td_trace_event_recognise, td_trace_event_decode}, /* from here on, no magic numbers */
    {"perfetto", td_perfetto_recognise, td_perfetto_decode},
    {"text", td_text_recognise, td_text_decode},
    {"results", td_result_file_recognise, td_result_file_decode},
};

bool td_identify(struct td_bytes blob, const struct td_limits *limits, const char *expected,
                 struct td_sha256 *sha256, struct td_error *err)
{
    if (!td_check_blob_size(blob.size, limits, err))
        return false;
    *sha256 = td_sha256_of(blob);
    return td_sha256_check(sha256, expected, err);
}

/* One call of td_decode. */
struct decoding {
    struct td_trace trace; /* first, so that callbacks can get from it to the rest */
    const struct format *format;
    struct td_bytes content; /* without its wrappers */
    struct td_bytes file;    /* the same with its companions */
    struct td_error survey_error;
};

static void start(struct td_trace *trace, const struct td_decode_options *options,
                  struct td_heap *heap, struct td_sink sink, struct td_summary *summary)
{
    *summary = (struct td_summary){.header_digest = TD_DIGEST_ABSENT};
    *trace = (struct td_trace){.options = options,
                               .summary = summary,
                               .heap = heap,
                               .arena = td_arena_make(heap),
                               .tally = td_tally_make(heap)};
    trace->writer = td_writer_make(heap, sink, &trace->tally);
}

static bool keep_alive(void *trace, G_GNUC_UNUSED double done)
{
    struct td_error ignored; /* the decode's own next check finds it again */
    return td_trace_check(trace, 0, &ignored);
}

static struct td_tasks *survey(struct td_trace *trace)
{
    struct decoding *decoding = (struct decoding *)trace;
    struct td_decode_options options = *trace->options;
    options.symbols = (struct td_symbol_source){0};
    options.progress = keep_alive;
    options.progress_context = trace;

    struct td_trace ahead;
    struct td_summary summary;
    start(&ahead, &options, td_heap_new(td_heap_left(trace->heap)), (struct td_sink){0}, &summary);
    ahead.is_survey = ahead.writer.drops_rows = true;
    ahead.tasks = td_tasks_new(trace->heap);
    ahead.file = decoding->file;
    ahead.blob_size = trace->blob_size;
    ahead.companions = trace->companions;
    bool ok = decoding->format->decode(&ahead, decoding->content, &decoding->survey_error);
    if (ok)
        td_owners_resolve(&ahead);
    td_heap_free(ahead.heap);
    return ok ? ahead.tasks : NULL;
}

static bool decode_as(struct decoding *decoding, const struct format *format,
                      struct td_bytes content, struct td_error *err)
{
    decoding->format = format;
    decoding->content = content;
    decoding->file = decoding->trace.file;
    decoding->trace.summary->format = format->name;
    if (!format->decode(&decoding->trace, content, err))
        return false;
    if (decoding->survey_error.code == TD_OK)
        return true;
    *err = decoding->survey_error;
    return false;
}

static bool decode_by_content(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i].recognise(file))
            return decode_as((struct decoding *)trace, &formats[i], file, err);
    return td_fail(err, TD_E_UNKNOWN_FORMAT, "%s",
                   file.size
                       ? "the content is no trace format that tracedock reads, nor a result file"
                       : "the file is empty");
}

static void write_quality(struct td_trace *trace)
{
    /* Subjects that need cleaning add entries as we go, so the count is read each time. */
    for (size_t i = 0; i < td_dict_count(&trace->tally.subjects); i++) {
        const struct td_tally_entry *entry = td_dict_at(&trace->tally.subjects, i);
        TD_ADD_ROW(trace, quality, .kind = td_str(td_quality_name(entry->quality)),
                   .subject = td_tally_subject(entry), .count = (int64_t)entry->count);
    }
}

static int compare_table_names(const void *a, const void *b)
{
    return strcmp(((const struct td_row_count *)a)->table, ((const struct td_row_count *)b)->table);
}

static void summarise(const struct td_trace *trace, struct td_summary *summary)
{
    summary->clock = trace->clocks.snapshot[TD_CLOCK_BOOTTIME] ? "boottime" : "recorded";
    summary->start_ts = trace->writer.start_ts;
    summary->end_ts = trace->writer.end_ts;
    memcpy(summary->quality, trace->tally.totals, sizeof summary->quality);
    g_assert(trace->writer.buffers.count <= TD_MAX_TABLES);
    TD_VEC_EACH(buffer, &trace->writer.buffers)
        summary->tables[summary->table_count++] =
            (struct td_row_count){buffer->table->name, buffer->written};
    qsort(summary->tables, summary->table_count, sizeof *summary->tables, compare_table_names);
}

static bool finish(struct td_trace *trace, struct td_error *err)
{
    if (!td_stacks_finish(trace, err))
        return false;
    td_owners_resolve(trace);
    td_launches_write(trace);
    td_tasks_write(trace);
    td_writer_flush(&trace->writer); /* flushing adds to the tally and the time range */
    td_by_task_report(trace);
    td_by_slice_report(trace);
    td_by_wait_write(trace);
    td_metrics_write(trace);
    td_no_events_explain(trace);
    write_quality(trace);
    td_writer_flush(&trace->writer);
    summarise(trace, trace->summary);
    return td_trace_check(trace, trace->file.size, err);
}

bool td_decode(struct td_bytes blob, const struct td_decode_options *options, struct td_sink sink,
               struct td_summary *summary, struct td_error *err)
{
    struct decoding decoding = {0};
    struct td_trace *trace = &decoding.trace;
    start(trace, options, td_heap_new(options->limits.max_memory), sink, summary);
    trace->tasks = td_tasks_new(trace->heap);
    trace->survey = survey;
    trace->file = blob;
    trace->blob_size = blob.size;

    bool ok = td_unwrap(trace, blob, decode_by_content, err) && finish(trace, err);
    td_heap_free(trace->heap);
    if (options->symbols.end)
        options->symbols.end(options->symbols.context);
    return ok;
}
