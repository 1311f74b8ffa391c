/* A bundle is a stretch of one CPU's events. A first pass finds each one's earliest time, the
 * losses, the clock and the births of threads. The timeline then decodes them in time order. */
#include "codec/formats/perfetto/ftrace/ftrace.h"

#include "base/map.h"
#include "base/wire.h"
#include "codec/formats/perfetto/ftrace/compact.h"
#include "codec/formats/perfetto/ftrace/event.h"
#include "codec/formats/perfetto/ftrace/lineage.h"
#include "codec/formats/perfetto/ftrace/recording.h"
#include "codec/metrics/names.h"
#include "codec/model/kernel/timeline.h"

#include <glib.h>
#include <inttypes.h>

enum {
    BUNDLE_CPU = TD_TAG(1, VARINT),
    BUNDLE_EVENT = TD_TAG(2, BYTES),
    BUNDLE_LOST = TD_TAG(3, VARINT),
    BUNDLE_COMPACT = TD_TAG(4, BYTES),
    BUNDLE_CLOCK = TD_TAG(5, VARINT),
    BUNDLE_CLOCK_READING = TD_TAG(6, VARINT),
    BUNDLE_BOOT_READING = TD_TAG(7, VARINT),
    BUNDLE_ERROR = TD_TAG(8, BYTES),
    BUNDLE_LAST_READ = TD_TAG(9, VARINT), /* the next one's older form */
    BUNDLE_PREVIOUS_END = TD_TAG(10, VARINT),
    BUNDLE_DESCRIPTOR = TD_TAG(11, BYTES),
    CLOCK_OF_BOOT = 0,
    CLOCK_RAW = 4,
    INTERNED_KERNEL_SYMBOLS = 26,
};

enum chunk_flag {
    AFTER_LOSS = 1,
};

/* What the first pass finds in one. Times are on the events' clock. */
struct bundle {
    uint64_t cpu, clock;
    int64_t clock_reading, boot_reading; /* of one instant; 0 if not given */
    int64_t first_time, previous_end;
    bool follows_loss, has_errors;
};

struct cpu {
    bool is_seen;
    bool has_gap;     /* since its last event */
    uint64_t drops;   /* of packets, until its last bundle */
    uint64_t noticed; /* losses that its bundles tell of */
};

/* The bundles from `start` on have this incremental state, and so are of one data source. */
struct stretch {
    const uint8_t *start;
    uint32_t state;
    uint8_t stream;
};

struct ftrace {
    struct td_trace *trace;
    const struct td_packets *packets;
    struct td_event_kinds *kinds;
    struct td_lineage *lineage;
    struct td_kernel_recording recording;
    td_chunks chunks;
    TD_VEC(struct cpu) cpus;
    TD_VEC(struct stretch) stretches;
    struct td_map streams; /* sequence -> its number, from 1 */
    uint64_t drops;
    struct bundle timed; /* the first with events, or rather the first that reads both clocks */
    int64_t offset;      /* from the events' clock to the timeline */
    int64_t start, complete_from; /* on the events' clock; earlier events are left out */
};

static bool fail_bundle(const struct td_trace *trace, struct td_bytes bundle, struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED, "the ftrace bundle at byte %" PRIu64 " is damaged",
                   td_trace_offset(trace, bundle.data));
}

static bool scan_event(struct ftrace *ftrace, struct td_bytes message, struct bundle *bundle)
{
    struct td_wrapped_event wrapped;
    if (!td_wrapped_event_open(message, &wrapped))
        return false;
    bundle->first_time = MIN(bundle->first_time, wrapped.ts);
    enum td_event_kind kind = td_event_kinds_find(ftrace->kinds, wrapped.number);
    if (kind != TD_EV_NEW_TASK && kind != TD_EV_FORK)
        return true;
    struct td_event birth = {0};
    if (!td_wrapped_event_read(ftrace->kinds, &wrapped, &birth))
        return false;
    td_lineage_add_birth(ftrace->lineage, &birth);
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
    case BUNDLE_EVENT:
        return scan_event(ftrace, field->bytes, bundle);
    case BUNDLE_COMPACT:
        return scan_compact(field->bytes, bundle);
    case BUNDLE_CPU:
        bundle->cpu = field->value;
        break;
    case BUNDLE_LOST:
        bundle->follows_loss = field->value;
        break;
    case BUNDLE_ERROR:
        bundle->has_errors = true;
        break;
    case BUNDLE_CLOCK:
        bundle->clock = field->value;
        break;
    case BUNDLE_CLOCK_READING:
        bundle->clock_reading = td_time_clamp(field->value);
        break;
    case BUNDLE_BOOT_READING:
        bundle->boot_reading = td_time_clamp(field->value);
        break;
    case BUNDLE_LAST_READ:
    case BUNDLE_PREVIOUS_END:
        bundle->previous_end = td_time_clamp(field->value);
        break;
    case BUNDLE_DESCRIPTOR:
        td_event_kinds_describe(ftrace->kinds, field->bytes);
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
    size_t stretches = ftrace->stretches.count;
    if (!stretches || ftrace->stretches.items[stretches - 1].state != packet->state) {
        size_t *stream = td_map_put(&ftrace->streams, packet->sequence, 0);
        *stream = *stream ? *stream : ftrace->streams.count;
        TD_VEC_PUSH(heap, &ftrace->stretches) =
            (struct stretch){packet->body.data, packet->state, (uint8_t)*stream};
    }
    TD_VEC_PUSH(heap, &ftrace->chunks) = (struct td_chunk){.bytes = packet->body,
                                                           .first_time = bundle->first_time,
                                                           .cpu = (uint32_t)bundle->cpu,
                                                           .flags = follows_gap ? AFTER_LOSS : 0};
}

/* A dropped packet may have been any CPU's. After an error the recorder skips the rest of a page.
 * A ring buffer overwrites each CPU's oldest bundles up to another time. */
static void note_bundle(struct ftrace *ftrace, const struct td_packet *packet,
                        const struct bundle *bundle)
{
    struct cpu *cpu = &TD_VEC_AT(ftrace->trace->heap, &ftrace->cpus, bundle->cpu);
    if (!cpu->is_seen)
        ftrace->complete_from = MAX(ftrace->complete_from, bundle->previous_end);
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
    struct bundle bundle = {.first_time = INT64_MAX};
    struct td_reader in = td_reader(packet->body);
    for (struct td_field field; td_next_field(&in, &field);)
        if (!scan_field(ftrace, &field, &bundle))
            td_reader_fail(&in);
    if (in.failed || bundle.cpu >= TD_MAX_CPUS)
        return fail_bundle(ftrace->trace, packet->body, err);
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
        ts = td_packets_time(ftrace->packets, 0, TD_PERFETTO_BOOTTIME,
                             (uint64_t)timed->boot_reading);
    } else if (timed->clock == CLOCK_OF_BOOT || timed->clock == CLOCK_RAW) {
        uint32_t clock =
            timed->clock == CLOCK_RAW ? TD_PERFETTO_MONOTONIC_RAW : TD_PERFETTO_BOOTTIME;
        ts = td_packets_time(ftrace->packets, 0, clock, (uint64_t)reading);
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
        ftrace->start = ftrace->recording.start - offset;
}

/* One bundle while it is decoded. */
struct decoding {
    const struct ftrace *ftrace;
    const struct td_chunk *chunk;
    struct stretch stretch;
    struct td_batch *batch;
    struct td_scratch *scratch;
};

static struct stretch stretch_of(const struct ftrace *ftrace, const struct td_chunk *chunk)
{
    size_t after = 0;
    for (size_t high = ftrace->stretches.count; after < high;) {
        size_t middle = (after + high) / 2;
        if (ftrace->stretches.items[middle].start <= chunk->bytes.data)
            after = middle + 1;
        else
            high = middle;
    }
    return ftrace->stretches.items[after - 1];
}

/* The recorder hides a kernel address behind a number, which means nothing without its name. */
static struct td_bytes take_function(const struct decoding *decoding, int64_t *number)
{
    const struct ftrace *ftrace = decoding->ftrace;
    struct td_bytes name = td_packets_interned_text(ftrace->packets, decoding->stretch.state,
                                                    INTERNED_KERNEL_SYMBOLS, (uint64_t)*number);
    *number = TD_NULL;
    return name;
}

/* Before 4.14, three bits had other meanings. The model tells the rest apart by itself. */
static int64_t newer_state(int64_t older)
{
    enum {
        OLDER_DEAD = 0x40,
        OLDER_WAKING = 0x100,
        OLDER_PARKED = 0x200,
        DEAD = 0x10,
        PARKED = 0x40,
    };
    return (older & ~(OLDER_DEAD | OLDER_WAKING | OLDER_PARKED)) | (older & OLDER_DEAD ? DEAD : 0) |
           (older & OLDER_PARKED ? PARKED : 0);
}

static void complete(const struct decoding *decoding, struct td_event *event)
{
    event->cpu = decoding->chunk->cpu;
    event->stream = decoding->stretch.stream;
    if (event->kind == TD_EV_SWITCH && decoding->ftrace->recording.has_older_states) {
        event->context_switch.prev_state = newer_state(event->context_switch.prev_state);
    } else if (event->kind == TD_EV_BLOCKED_REASON) {
        event->blocked.caller_name = take_function(decoding, &event->blocked.caller);
    } else if (event->kind == TD_EV_WORK_START) {
        struct td_bytes name = take_function(decoding, &event->work.function);
        event->work.function_name = name.size ? name : td_str(TD_UNKNOWN_NAME);
    }
}

/* It counts those that are not. */
static bool is_in_range(const struct decoding *decoding, int64_t ts)
{
    const struct ftrace *ftrace = decoding->ftrace;
    if (ts >= ftrace->start && ts >= ftrace->complete_from)
        return true;
    const char *why =
        ts < ftrace->start ? "before the recording began" : "before all CPUs have events";
    td_tally_add(&decoding->scratch->tally, TD_Q_SKIPPED_EVENTS, td_str(why), 1);
    return false;
}

static bool decode_event(const struct decoding *decoding, struct td_bytes message)
{
    const struct td_event_kinds *kinds = decoding->ftrace->kinds;
    struct td_wrapped_event wrapped;
    if (!td_wrapped_event_open(message, &wrapped))
        return false;
    if (!is_in_range(decoding, wrapped.ts))
        return true;
    struct td_event *event = td_batch_add(decoding->batch);
    if (!td_wrapped_event_read(kinds, &wrapped, event))
        return false;
    if (event->kind == TD_EV_SKIPPED)
        td_wrapped_event_count(kinds, &wrapped, &decoding->scratch->tally);
    complete(decoding, event);
    return true;
}

static bool decode_compact(const struct decoding *decoding, struct td_bytes message)
{
    struct td_compact compact = td_compact_open(message, &decoding->scratch->arena);
    for (struct td_event unused; td_compact_has_next(&compact);) {
        bool is_kept = is_in_range(decoding, td_compact_next_time(&compact));
        struct td_event *event = is_kept ? td_batch_add(decoding->batch) : &unused;
        td_compact_next(&compact, event);
        if (is_kept)
            complete(decoding, event);
    }
    return !compact.failed;
}

static bool decode_bundle(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                          struct td_error *err)
{
    struct decoding decoding = {context, chunk, stretch_of(context, chunk), batch,
                                td_batch_scratch(batch)};
    const struct td_trace *trace = decoding.ftrace->trace;
    /* No event takes less than two bytes. */
    if (!td_trace_check_memory(trace, chunk->bytes.size / 2 * sizeof(struct td_event), err))
        return false;
    if (chunk->flags & AFTER_LOSS)
        *(struct td_event *)td_batch_add(batch) =
            (struct td_event){.ts = chunk->first_time, .kind = TD_EV_LOSS, .cpu = chunk->cpu};

    struct td_reader in = td_reader(chunk->bytes);
    for (struct td_field field; td_next_field(&in, &field);)
        if ((field.tag == BUNDLE_EVENT && !decode_event(&decoding, field.bytes)) ||
            (field.tag == BUNDLE_COMPACT && !decode_compact(&decoding, field.bytes)))
            return fail_bundle(trace, chunk->bytes, err);
    return true;
}

static int32_t tgid_of(const void *context, int32_t tid, int64_t ts)
{
    return td_lineage_tgid(((const struct ftrace *)context)->lineage, tid, ts);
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
                                     .decode = decode_bundle,
                                     .context = ftrace,
                                     .clock = TD_CLOCK_BOOTTIME,
                                     .clock_offset = ftrace->offset,
                                     .symbols = &symbols,
                                     .has_streams = ftrace->streams.count > 1,
                                     .is_dense = true,
                                     .tgid_of = tgid_of};
    return !ftrace->chunks.count || td_timeline_run(ftrace->trace, &source, err);
}

bool td_perfetto_read_ftrace(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err)
{
    struct ftrace ftrace = {.trace = trace,
                            .packets = packets,
                            .kinds = td_event_kinds_new(trace),
                            .lineage = td_lineage_new(trace),
                            .streams = td_map_make(trace->heap, sizeof(size_t))};
    if (!td_kernel_recording_read(trace, packets, &ftrace.recording, err) ||
        !td_packets_each(packets, TD_KINDS(TD_PACKET_FTRACE_EVENTS), scan_bundle, &ftrace, err))
        return false;
    align(&ftrace);
    count_losses(&ftrace);
    return td_lineage_read_trees(ftrace.lineage, packets, ftrace.offset, err) &&
           run_timeline(&ftrace, err) && td_lineage_apply_trees(ftrace.lineage, packets, err);
}
