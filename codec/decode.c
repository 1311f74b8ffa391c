#include "codec/decode.h"

#include "codec/core/tasks.h"
#include "codec/formats/ftrace/raw/raw.h"
#include "codec/formats/ftrace/text/text.h"
#include "codec/formats/htrace/htrace.h"
#include "codec/formats/perf/perf.h"
#include "codec/formats/wrappers/unwrap.h"
#include "codec/metrics/by_slice.h"
#include "codec/metrics/by_task.h"
#include "codec/metrics/metrics.h"
#include "codec/metrics/profile.h"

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
    {"text", td_text_recognise, td_text_decode}, /* last: it has no magic number */
};

bool td_identify(struct td_bytes blob, const struct td_limits *limits, const char *expected,
                 struct td_sha256 *sha256, struct td_error *err)
{
    if (!td_check_blob_size(blob.size, limits, err))
        return false;
    *sha256 = td_sha256_of(blob);
    if (expected && g_ascii_strcasecmp(expected, sha256->hex) != 0)
        return td_fail(err, TD_E_SHA256_MISMATCH, "the SHA-256 is %s, but the uploader gave %s",
                       sha256->hex, expected);
    return true;
}

static bool decode_by_content(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (formats[i].recognise(file)) {
            trace->summary->format = formats[i].name;
            return formats[i].decode(trace, file, err);
        }
    }
    return td_fail(err, TD_E_UNKNOWN_FORMAT, "%s",
                   file.size ? "the content is no trace format that tracedock reads"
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
    if (trace->profile)
        td_profile_write(trace->profile);
    td_tasks_write(trace->tasks);
    td_writer_flush(&trace->writer); /* flushing adds to the tally and the time range */
    td_by_task_report(trace);
    td_by_slice_report(trace);
    td_metrics_write(trace);
    write_quality(trace);
    td_writer_flush(&trace->writer);
    summarise(trace, trace->summary);
    return td_trace_check(trace, trace->file.size, err);
}

bool td_decode(struct td_bytes blob, const struct td_decode_options *options, struct td_sink sink,
               struct td_summary *summary, struct td_error *err)
{
    *summary = (struct td_summary){.header_digest = TD_DIGEST_ABSENT};
    struct td_heap *heap = td_heap_new(options->limits.max_memory);
    struct td_trace trace = {.options = options,
                             .summary = summary,
                             .heap = heap,
                             .arena = td_arena_make(heap),
                             .tally = td_tally_make(heap),
                             .file = blob};
    trace.writer = td_writer_make(heap, sink, &trace.tally);
    trace.tasks = td_tasks_new(&trace);

    bool ok = td_unwrap(&trace, blob, decode_by_content, err) && finish(&trace, err);
    td_heap_free(heap);
    return ok;
}
