/* ffrt-profiler: the task runtime's markers, which it sends here instead of to the kernel.
 * Threads report out of order, so events go through the merge. */
#include "codec/core/owners.h"
#include "codec/formats/htrace/plugins/chunks.h"
#include "codec/formats/htrace/plugins/records.h"
#include "codec/model/app/trackers.h"

#include <config.pb-c.h>
#include <ffrt.pb-c.h>
#include <glib.h>

#define FFRT_EVENT_COLUMNS(X) \
    X(I64, ts)                \
    X(I64, itid)              \
    X(I16, cpu)               \
    X(TEXT, type)             \
    X(TEXT, label)            \
    X(I64, cookie)
TD_TABLE(ffrt_event, TD_BLOCKS, FFRT_EVENT_COLUMNS);

struct ffrt {
    struct td_trace *trace;
    enum td_clock clock;
    td_chunks chunks;
    struct td_trackers trackers;
};

struct event {
    int64_t time;
    const Pb__FfrtProfilerEvent *message;
};

static bool scan_event(void *chunks, struct td_bytes field, struct td_bytes event,
                       struct td_scratch *scratch, G_GNUC_UNUSED struct td_error *err)
{
    td_chunk_list_add(chunks, &scratch->arena, field, td_listed_event_time(event));
    return true;
}

static void *scan_record(G_GNUC_UNUSED const void *context, const struct td_record *record,
                         struct td_scratch *scratch, struct td_error *err)
{
    const ProtobufCMessageDescriptor *type = &pb__ffrt_profiler_result__descriptor;
    struct td_chunk_list *chunks = TD_ARENA_NEW(&scratch->arena, struct td_chunk_list);
    return td_scan_listed_events(scratch, type, record->data, scan_event, chunks, err) ? chunks
                                                                                       : NULL;
}

static bool use_scan(void *context, G_GNUC_UNUSED const struct td_record *record,
                     const void *chunks, G_GNUC_UNUSED struct td_error *err)
{
    struct ffrt *ffrt = context;
    td_chunk_list_append_to(chunks, ffrt->trace->heap, &ffrt->chunks);
    return true;
}

static bool decode_chunk(G_GNUC_UNUSED const void *source, const struct td_chunk *chunk,
                         struct td_batch *batch, struct td_error *err)
{
    struct td_reader in = td_reader(chunk->bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag != TD_LISTED_EVENT)
            continue;
        const Pb__FfrtProfilerEvent *message = td_unpack(
            td_batch_scratch(batch), &pb__ffrt_profiler_event__descriptor, field.bytes, err);
        if (!message)
            return false;
        *(struct event *)td_batch_add(batch) = (struct event){
            td_time_clamp(td_nanoseconds(message->tv_sec, message->tv_nsec)), message};
    }
    return true;
}

static enum td_marker_kind kind_of(struct td_bytes type)
{
    static const enum td_marker_kind kinds[UINT8_MAX + 1] = {
        ['B'] = TD_MARKER_BEGIN,     ['E'] = TD_MARKER_END,     ['S'] = TD_MARKER_ASYNC_BEGIN,
        ['F'] = TD_MARKER_ASYNC_END, ['C'] = TD_MARKER_COUNTER,
    };
    return type.size == 1 ? kinds[type.data[0]] : TD_MARKER_UNREADABLE;
}

static void on_marker(struct ffrt *ffrt, const struct ffrt_event_row *row,
                      const struct td_thread *thread, const struct td_process *process)
{
    /* Names get the "H:" that the same markers have when they go through the kernel. */
    struct td_marker marker = {.kind = kind_of(row->type),
                               .number = row->cookie,
                               .prefix = td_str("H:"),
                               .name = row->label};
    if (marker.kind == TD_MARKER_UNREADABLE)
        td_trace_count(ffrt->trace, TD_Q_SKIPPED_EVENTS, "unreadable ffrt marker", 1);
    else
        td_trackers_mark(&ffrt->trackers, &marker,
                         (struct td_marker_origin){row->ts, thread, process, TD_SLICE_FFRT});
}

static void apply(void *target, void *item)
{
    struct ffrt *ffrt = target;
    struct td_trace *trace = ffrt->trace;
    const struct event *event = item;
    const Pb__FfrtProfilerEvent *message = event->message;
    int64_t ts = td_clocks_convert(&trace->clocks, ffrt->clock, (uint64_t)event->time);
    struct td_thread *thread = td_tasks_thread_at(trace->tasks, (int32_t)message->tid, ts);
    struct td_process *process = td_tasks_process_at(trace->tasks, (int32_t)message->pid, ts);
    td_owners_claim(trace, thread, (int32_t)message->pid, TD_BY_POLL, ts);
    td_tasks_name_thread(trace->tasks, thread, td_pb(message->thread_name), TD_FROM_LOOKUP, ts);
    td_tasks_name_process(trace->tasks, process, td_pb(message->process_name), ts);

    if (message->event_case == PB__FFRT_PROFILER_EVENT__EVENT_RAW)
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "ffrt raw event", 1);
    if (message->event_case != PB__FFRT_PROFILER_EVENT__EVENT_TRACE)
        return;
    struct ffrt_event_row row = {.ts = ts,
                                 .itid = thread->itid,
                                 .cpu = message->trace->cpu,
                                 .type = td_pb(message->trace->trace_type),
                                 .label = td_bytes_until_nul(td_pb(message->trace->label)),
                                 .cookie = (int64_t)message->trace->cookie};
    td_writer_add(&trace->writer, ffrt_event_table(), &row);
    on_marker(ffrt, &row, thread, process);
    trace->summary->events++;
}

bool td_ffrt_plugin(struct td_trace *trace, const struct td_recording *recording,
                    struct td_error *err)
{
    const Pb__FfrtProfilerConfig *config =
        td_recording_config(trace, recording, &pb__ffrt_profiler_config__descriptor, err);
    if (!config)
        return false;
    enum td_clock clock = td_clock_from_plugin_id(config->clock_id);
    struct ffrt ffrt = {.trace = trace, .clock = clock, .trackers = td_trackers_make(trace, clock)};
    struct td_record_pass scan = {
        .read = scan_record, .use = use_scan, .context = &ffrt, .preliminary = true};
    struct td_merge merge = {.event_size = sizeof(struct event),
                             .decode = decode_chunk,
                             .apply = apply,
                             .target = &ffrt};
    if (!td_records_pass(trace, recording, &scan, err) ||
        !td_merge_run(trace, &merge, &ffrt.chunks, err))
        return false;
    td_trackers_finish(&ffrt.trackers);
    return true;
}
