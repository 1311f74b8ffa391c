/* ftrace-plugin. A first pass cuts the kernel's pages into chunks and reads everything else:
 * statistics, clocks, symbols and names. The timeline then decodes the chunks in time order. */
#include "codec/core/tasks.h"
#include "codec/formats/htrace/plugins/chunks.h"
#include "codec/formats/htrace/plugins/ftrace/direct.h"
#include "codec/formats/htrace/plugins/ftrace/event.h"
#include "codec/formats/htrace/plugins/records.h"
#include "codec/model/kernel/timeline.h"

#include <config.pb-c.h>
#include <ftrace.pb-c.h>
#include <glib.h>
#include <inttypes.h>

enum {
    RESULT_PAGE = TD_TAG(2, BYTES),
    PAGE_CPU = TD_TAG(1, VARINT),
    PAGE_EVENT = TD_TAG(2, BYTES),
    PAGE_OVERWRITE = TD_TAG(3, VARINT),
    EVENT_TIME = TD_TAG(1, VARINT),
};

/* Recorders copy the ring buffer's "missed events" bit into `overwrite`: it is not a count. */
#define MISSED_EVENTS_BIT (UINT64_C(1) << 31)

enum chunk_flag {
    AFTER_LOSS = 1,
};

/* A part of a record that is no page, or a page's notice of loss. */
struct extra {
    const Pb__TracePluginResult *message;
    uint32_t cpu, lost;
    struct extra *next;
};

struct scan {
    struct td_chunk_list chunks;
    struct extra *extras, **end;
};

struct cpu_loss {
    uint64_t noticed; /* by pages */
    uint64_t counted; /* by the kernel's closing statistics */
};

struct thread_name {
    int32_t tid;
    struct td_bytes name;
};

struct ftrace {
    struct td_trace *trace;
    td_chunks chunks;
    const struct td_ftrace_map *map;
    const struct td_ftrace_direct *direct;
    struct td_clocks clocks;
    struct td_kernel_symbols symbols;
    TD_VEC(struct cpu_loss) losses;
    TD_VEC(struct thread_name) names;
};

static void add_extra(struct scan *scan, struct td_scratch *scratch, struct extra extra)
{
    *scan->end = TD_ARENA_NEW(&scratch->arena, struct extra);
    **scan->end = extra;
    scan->end = &(*scan->end)->next;
}

static int64_t event_time(struct td_bytes event)
{
    struct td_reader in = td_reader(event);
    if (td_take_tag(&in, EVENT_TIME))
        return td_time_clamp(td_read_varint(&in));
    for (struct td_field field; td_next_field(&in, &field);)
        if (field.tag == EVENT_TIME)
            return td_time_clamp(field.value);
    return 0;
}

static bool scan_page(struct scan *scan, struct td_scratch *scratch, struct td_bytes page,
                      struct td_error *err)
{
    const ProtobufCMessageDescriptor *type = &pb__ftrace_cpu_detail_msg__descriptor;
    struct td_chunk_link *before = scan->chunks.last;
    uint64_t cpu = 0, overwrite = 0;
    struct td_reader in = td_reader(page);
    struct td_field field;
    scan->chunks.open = false;
    for (const uint8_t *start = in.at; td_next_field(&in, &field); start = in.at) {
        if (field.tag == PAGE_EVENT)
            td_chunk_list_add(&scan->chunks, &scratch->arena, td_field_since(start, &in),
                              event_time(field.bytes));
        else if (field.tag == PAGE_CPU)
            cpu = field.value;
        else if (field.tag == PAGE_OVERWRITE)
            overwrite = field.value;
        else if (protobuf_c_message_descriptor_get_field(type, td_field_number(&field)))
            td_reader_fail(&in); /* a field of ours with another wire type */
        else
            td_count_unknown_field(&scratch->tally, type, td_field_number(&field));
    }
    if (in.failed)
        return td_fail_message(scratch->trace, type, page, err);
    if (cpu >= TD_MAX_CPUS)
        return td_fail(err, TD_E_MALFORMED, "the page at byte %" PRIu64 " is of CPU %" PRIu64,
                       td_trace_offset(scratch->trace, page.data), cpu);

    struct td_chunk_link *first = before ? before->next : scan->chunks.first;
    for (struct td_chunk_link *link = first; link; link = link->next)
        link->chunk.cpu = (uint32_t)cpu;
    if (overwrite && first)
        first->chunk.flags = AFTER_LOSS;
    if (overwrite)
        add_extra(scan, scratch,
                  (struct extra){.cpu = (uint32_t)cpu,
                                 .lost = overwrite >= MISSED_EVENTS_BIT ? 1 : (uint32_t)overwrite});
    return true;
}

static void *scan_record(G_GNUC_UNUSED const void *context, const struct td_record *record,
                         struct td_scratch *scratch, struct td_error *err)
{
    const ProtobufCMessageDescriptor *type = &pb__trace_plugin_result__descriptor;
    struct scan *scan = TD_ARENA_NEW(&scratch->arena, struct scan);
    scan->end = &scan->extras;
    struct td_reader in = td_reader(record->data);
    struct td_field field;
    for (const uint8_t *start = in.at; td_next_field(&in, &field); start = in.at) {
        if (field.tag == RESULT_PAGE) {
            if (!scan_page(scan, scratch, field.bytes, err))
                return NULL;
            continue;
        }
        /* One field alone is a message too. */
        struct extra extra = {.message = td_unpack(scratch, type, td_field_since(start, &in), err)};
        if (!extra.message)
            return NULL;
        add_extra(scan, scratch, extra);
    }
    if (in.failed)
        td_fail_message(scratch->trace, type, record->data, err);
    return in.failed ? NULL : scan;
}

/* The opening statistics are an earlier recording's: the recorder clears the buffer, and with it
 * the counters, after it has reported them (StartCapture in flow_controller.cpp). */
static void note_statistics(struct ftrace *ftrace, const Pb__FtraceCpuStatsMsg *message)
{
    if (message->status == PB__FTRACE_CPU_STATS_MSG__STATUS__TRACE_START)
        return;
    for (size_t i = 0; i < message->n_per_cpu_stats; i++) {
        const Pb__PerCpuStatsMsg *stats = message->per_cpu_stats[i];
        struct cpu_loss *loss =
            &TD_VEC_AT(ftrace->trace->heap, &ftrace->losses, MIN(stats->cpu, TD_MAX_CPUS));
        loss->counted = stats->overrun + stats->commit_overrun + stats->dropped_events;
    }
}

static void note_message(struct ftrace *ftrace, const Pb__TracePluginResult *message)
{
    struct td_trace *trace = ftrace->trace;
    for (size_t i = 0; i < message->n_ftrace_cpu_stats; i++)
        note_statistics(ftrace, message->ftrace_cpu_stats[i]);
    for (size_t i = 0; i < message->n_symbols_detail; i++)
        td_kernel_symbols_add(&ftrace->symbols, message->symbols_detail[i]->symbol_addr,
                              td_pb(message->symbols_detail[i]->symbol_name));
    for (size_t i = 0; i < message->n_comm_dict; i++)
        TD_VEC_PUSH(trace->heap, &ftrace->names) =
            (struct thread_name){message->comm_dict[i]->tid,
                                 td_arena_copy(&trace->arena, td_pb(message->comm_dict[i]->comm))};
    for (size_t i = 0; i < message->n_clocks_detail; i++) {
        const Pb__ClockDetailMsg *detail = message->clocks_detail[i];
        enum td_clock clock = td_clock_from_plugin_id(detail->id);
        if (clock != TD_CLOCK_UNKNOWN && detail->time && !ftrace->clocks.snapshot[clock])
            ftrace->clocks.snapshot[clock] =
                td_nanoseconds(detail->time->tv_sec, detail->time->tv_nsec);
    }
}

static bool use_scan(void *context, G_GNUC_UNUSED const struct td_record *record,
                     const void *result, G_GNUC_UNUSED struct td_error *err)
{
    struct ftrace *ftrace = context;
    const struct scan *scan = result;
    td_chunk_list_append_to(&scan->chunks, ftrace->trace->heap, &ftrace->chunks);
    for (const struct extra *extra = scan->extras; extra; extra = extra->next) {
        if (extra->message)
            note_message(ftrace, extra->message);
        else
            TD_VEC_AT(ftrace->trace->heap, &ftrace->losses, extra->cpu).noticed += extra->lost;
    }
    return true;
}

static bool decode_chunk(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                         struct td_error *err)
{
    const struct ftrace *ftrace = context;
    if (chunk->flags & AFTER_LOSS)
        td_batch_add_loss(batch, chunk->cpu, chunk->first_time, 0); /* see count_losses */

    struct td_reader in = td_reader(chunk->bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag != PAGE_EVENT)
            continue;
        struct td_event *event = td_batch_add(batch);
        if (!td_ftrace_direct_read(ftrace->direct, field.bytes, event) &&
            !td_ftrace_event_unpack(ftrace->map, td_batch_scratch(batch), field.bytes, event, err))
            return false;
        event->cpu = chunk->cpu;
    }
    return true;
}

/* Pages and statistics tell of the same losses, so the larger figure stands, not their sum. */
static void count_losses(const struct ftrace *ftrace)
{
    for (size_t cpu = 0; cpu < ftrace->losses.count; cpu++) {
        const struct cpu_loss *loss = &ftrace->losses.items[cpu];
        td_count_cpu_losses(&ftrace->trace->tally, (uint32_t)cpu,
                            MAX(loss->counted, loss->noticed));
    }
}

static void apply_names(const struct ftrace *ftrace)
{
    struct td_tasks *tasks = ftrace->trace->tasks;
    TD_VEC_EACH(entry, &ftrace->names) {
        struct td_thread *thread = td_tasks_latest(tasks, entry->tid);
        if (thread)
            td_tasks_name_thread(tasks, thread, entry->name, TD_FROM_LOOKUP, TD_MAX_TIME);
    }
}

bool td_ftrace_plugin(struct td_trace *trace, const struct td_recording *recording,
                      struct td_error *err)
{
    const Pb__TracePluginConfig *config =
        td_recording_config(trace, recording, &pb__trace_plugin_config__descriptor, err);
    struct ftrace ftrace = {.trace = trace,
                            .map = td_ftrace_map_new(&trace->arena),
                            .direct = td_ftrace_direct_new(&trace->arena),
                            .symbols = td_kernel_symbols_make(trace->heap)};
    struct td_record_pass scan = {
        .read = scan_record, .use = use_scan, .context = &ftrace, .preliminary = true};
    if (!config || !td_records_pass(trace, recording, &scan, err))
        return false;
    if (!trace->clocks.snapshot[TD_CLOCK_BOOTTIME])
        trace->clocks = ftrace.clocks;

    /* The default is "boot"; "global" and "local" have no snapshot, and stay as they are too. */
    struct td_event_source source = {
        .chunks = &ftrace.chunks,
        .decode = decode_chunk,
        .context = &ftrace,
        .clock = td_clock_from_name(td_pb(config->clock), TD_CLOCK_BOOTTIME),
        .symbols = &ftrace.symbols};
    if (!td_timeline_run(trace, &source, err))
        return false;
    count_losses(&ftrace);
    apply_names(&ftrace);
    return true;
}
