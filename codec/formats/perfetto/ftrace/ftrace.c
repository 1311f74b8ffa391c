/* A bundle is a stretch of one CPU's events. A first pass finds each one's earliest time, the
 * losses, the clock and the births of threads. The timeline then has bundles.c decode them. */
#include "codec/formats/perfetto/ftrace/ftrace.h"

#include "base/map.h"
#include "base/wire.h"
#include "codec/formats/perfetto/ftrace/bundles.h"
#include "codec/formats/perfetto/ftrace/compact.h"
#include "codec/model/kernel/timeline.h"

#include <glib.h>

enum {
    CLOCK_OF_BOOT = 0,
    CLOCK_RAW = 4,
};

/* What the first pass finds in one. Times are on the events' clock. */
struct bundle {
    uint64_t cpu, clock;
    int64_t clock_reading, boot_reading; /* of one instant; 0 if not given */
    int64_t first_time;
    int64_t previous_end; /* TD_NULL before Perfetto 44 */
    bool follows_loss, has_errors;
};

struct cpu {
    bool is_seen;
    bool has_gap;     /* since its last event */
    uint64_t drops;   /* of packets, until its last bundle */
    uint64_t noticed; /* losses that its bundles tell of */
};

/* The recorder reads the CPUs in order, again and again. */
struct rounds {
    uint64_t count; /* that have begun */
    uint64_t first_cpu, last_cpu;
};

struct ftrace {
    struct td_trace *trace;
    struct td_bundles bundles;
    struct td_kernel_recording recording;
    td_chunks chunks;
    TD_VEC(struct cpu) cpus;
    struct td_map streams; /* sequence -> its number, from 1 */
    uint64_t drops;
    struct rounds rounds;
    struct bundle timed; /* the first with events, or rather the first that reads both clocks */
    int64_t offset;      /* from the events' clock to the timeline */
};

static bool scan_event(struct ftrace *ftrace, struct td_bytes message, struct bundle *bundle)
{
    struct td_wrapped_event wrapped;
    if (!td_wrapped_event_open(message, &wrapped))
        return false;
    bundle->first_time = MIN(bundle->first_time, wrapped.ts);
    enum td_event_kind kind = td_event_kinds_find(ftrace->bundles.kinds, wrapped.number);
    if (kind != TD_EV_NEW_TASK && kind != TD_EV_FORK)
        return true;
    struct td_event birth = {0};
    if (!td_wrapped_event_read(ftrace->bundles.kinds, &wrapped, &birth))
        return false;
    td_lineage_add_birth(ftrace->bundles.lineage, &birth);
    return true;
}

static bool scan_compact(struct td_bytes message, struct bundle *bundle)
{
    struct td_compact compact = td_compact_open(message, NULL);
    bundle->first_time = MIN(bundle->first_time, td_compact_first_time(&compact));
    return !compact.failed;
}

static bool scan_field(struct ftrace *ftrace, const struct td_field *field, struct bundle *bundle)
{
    switch (field->tag) {
    case TD_BUNDLE_EVENT:
        return scan_event(ftrace, field->bytes, bundle);
    case TD_BUNDLE_COMPACT:
        return scan_compact(field->bytes, bundle);
    case TD_BUNDLE_CPU:
        bundle->cpu = field->value;
        break;
    case TD_BUNDLE_LOST:
        bundle->follows_loss = field->value;
        break;
    case TD_BUNDLE_ERROR:
        bundle->has_errors = true;
        break;
    case TD_BUNDLE_CLOCK:
        bundle->clock = field->value;
        break;
    case TD_BUNDLE_CLOCK_READING:
        bundle->clock_reading = td_time_clamp(field->value);
        break;
    case TD_BUNDLE_BOOT_READING:
        bundle->boot_reading = td_time_clamp(field->value);
        break;
    case TD_BUNDLE_LAST_READ:
    case TD_BUNDLE_PREVIOUS_END:
        bundle->previous_end = td_time_clamp(field->value);
        break;
    case TD_BUNDLE_DESCRIPTOR:
        td_event_kinds_describe(ftrace->bundles.kinds, field->bytes);
        break;
    default:
        break;
    }
    return true;
}

static bool reads_both_clocks(const struct bundle *bundle)
{
    return bundle->clock_reading && bundle->boot_reading;
}

static void add_chunk(struct ftrace *ftrace, const struct td_packet *packet,
                      const struct bundle *bundle, bool follows_gap)
{
    struct td_heap *heap = ftrace->trace->heap;
    size_t stretches = ftrace->bundles.stretches.count;
    if (!stretches || ftrace->bundles.stretches.items[stretches - 1].state != packet->state) {
        size_t *stream = td_map_put(&ftrace->streams, packet->sequence, 0);
        *stream = *stream ? *stream : ftrace->streams.count;
        TD_VEC_PUSH(heap, &ftrace->bundles.stretches) =
            (struct td_bundle_stretch){packet->body.data, packet->state, (uint8_t)*stream};
    }
    TD_VEC_PUSH(heap, &ftrace->chunks) =
        (struct td_chunk){.bytes = packet->body,
                          .first_time = bundle->first_time,
                          .cpu = (uint32_t)bundle->cpu,
                          .flags = follows_gap ? TD_AFTER_LOSS : 0};
}

static void note_round(struct rounds *rounds, uint64_t cpu)
{
    if (!rounds->count)
        rounds->first_cpu = cpu;
    rounds->count += !rounds->count || cpu < rounds->last_cpu;
    rounds->last_cpu = cpu;
}

/* A ring buffer overwrites each CPU's oldest bundles up to another time. If a CPU's first bundle
 * does not state it, the order does: the oldest round is cut, and the CPUs before the cut begin
 * only with the next. One that begins later still had nothing to report. */
static int64_t overwritten_until(const struct ftrace *ftrace, const struct bundle *first)
{
    if (first->previous_end != TD_NULL)
        return first->previous_end;
    bool is_before_cut = first->cpu <= ftrace->rounds.first_cpu && ftrace->rounds.count <= 2;
    bool has_events = first->first_time != INT64_MAX;
    return ftrace->recording.has_wrapped && is_before_cut && has_events ? first->first_time : 0;
}

/* A dropped packet may have been any CPU's. After an error the recorder skips the rest of a page.
 */
static void note_bundle(struct ftrace *ftrace, const struct td_packet *packet,
                        const struct bundle *bundle)
{
    struct cpu *cpu = &TD_VEC_AT(ftrace->trace->heap, &ftrace->cpus, bundle->cpu);
    note_round(&ftrace->rounds, bundle->cpu);
    if (!cpu->is_seen)
        ftrace->bundles.complete_from =
            MAX(ftrace->bundles.complete_from, overwritten_until(ftrace, bundle));
    cpu->is_seen = true;
    ftrace->drops += packet->follows_loss;
    cpu->has_gap |= bundle->follows_loss || cpu->drops != ftrace->drops;
    cpu->drops = ftrace->drops;
    cpu->noticed += bundle->follows_loss || bundle->has_errors;

    bool has_events = bundle->first_time != INT64_MAX;
    if (!reads_both_clocks(&ftrace->timed) &&
        (reads_both_clocks(bundle) || (has_events && !ftrace->chunks.count)))
        ftrace->timed = *bundle;
    if (has_events) {
        add_chunk(ftrace, packet, bundle, cpu->has_gap);
        cpu->has_gap = false;
    }
    cpu->has_gap |= bundle->has_errors;
}

static bool scan_bundle(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct ftrace *ftrace = context;
    struct bundle bundle = {.first_time = INT64_MAX, .previous_end = TD_NULL};
    struct td_reader in = td_reader(packet->body);
    for (struct td_field field; td_next_field(&in, &field);)
        if (!scan_field(ftrace, &field, &bundle))
            td_reader_fail(&in);
    if (in.failed || bundle.cpu >= TD_MAX_CPUS)
        return td_bundle_fail(ftrace->trace, packet->body, err);
    note_bundle(ftrace, packet, &bundle);
    return true;
}

/* One offset serves the whole trace, so that the CPUs stay in step and no duration changes. */
static int64_t find_offset(const struct ftrace *ftrace)
{
    const struct bundle *timed = &ftrace->timed;
    int64_t reading = timed->first_time, ts = TD_NULL;
    if (!ftrace->chunks.count)
        return 0;
    if (reads_both_clocks(timed)) {
        reading = timed->clock_reading;
        ts = td_packets_time(ftrace->bundles.packets, 0, TD_PERFETTO_BOOTTIME,
                             (uint64_t)timed->boot_reading);
    } else if (timed->clock == CLOCK_OF_BOOT || timed->clock == CLOCK_RAW) {
        uint32_t clock =
            timed->clock == CLOCK_RAW ? TD_PERFETTO_MONOTONIC_RAW : TD_PERFETTO_BOOTTIME;
        ts = td_packets_time(ftrace->bundles.packets, 0, clock, (uint64_t)reading);
    }
    return ts == TD_NULL ? TD_NULL : ts - reading;
}

/* Without an offset the events keep their own times, which the recording's start is not on. */
static void align(struct ftrace *ftrace)
{
    int64_t offset = find_offset(ftrace);
    if (offset == TD_NULL) {
        td_trace_count(ftrace->trace, TD_Q_BAD_VALUES, "ftrace_clock", 1);
        return;
    }
    ftrace->offset = offset;
    if (ftrace->recording.start)
        ftrace->bundles.start = ftrace->recording.start - offset;
}

/* Bundles and statistics tell of the same losses, so the larger figure stands, not their sum. */
static void count_losses(struct ftrace *ftrace)
{
    struct td_heap *heap = ftrace->trace->heap;
    for (size_t cpu = 0; cpu < MAX(ftrace->cpus.count, ftrace->recording.losses.count); cpu++) {
        struct td_cpu_losses losses = TD_VEC_AT(heap, &ftrace->recording.losses, cpu);
        uint64_t counted = losses.at_end - MIN(losses.at_start, losses.at_end);
        uint64_t noticed = TD_VEC_AT(heap, &ftrace->cpus, cpu).noticed;
        td_count_cpu_losses(&ftrace->trace->tally, (uint32_t)cpu, MAX(counted, noticed));
    }
}

static bool run_timeline(struct ftrace *ftrace, struct td_error *err)
{
    struct td_kernel_symbols symbols = td_kernel_symbols_make(ftrace->trace->heap);
    struct td_event_source source = {.chunks = &ftrace->chunks,
                                     .decode = td_bundle_decode,
                                     .context = &ftrace->bundles,
                                     .clock = TD_CLOCK_BOOTTIME,
                                     .clock_offset = ftrace->offset,
                                     .symbols = &symbols,
                                     .has_streams = ftrace->streams.count > 1,
                                     .is_dense = true,
                                     .tgid_of = td_bundles_tgid};
    return !ftrace->chunks.count || td_timeline_run(ftrace->trace, &source, err);
}

bool td_perfetto_read_ftrace(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err)
{
    struct ftrace ftrace = {.trace = trace,
                            .bundles = {.trace = trace,
                                        .packets = packets,
                                        .recording = &ftrace.recording,
                                        .kinds = td_event_kinds_new(trace),
                                        .lineage = td_lineage_new(trace)},
                            .streams = td_map_make(trace->heap, sizeof(size_t))};
    if (!td_kernel_recording_read(trace, packets, &ftrace.recording, err) ||
        !td_packets_each(packets, TD_KINDS(TD_PACKET_FTRACE_EVENTS), scan_bundle, &ftrace, err))
        return false;
    align(&ftrace);
    count_losses(&ftrace);
    return td_lineage_read_trees(ftrace.bundles.lineage, packets, ftrace.offset, err) &&
           run_timeline(&ftrace, err) &&
           td_lineage_apply_trees(ftrace.bundles.lineage, packets, err);
}
