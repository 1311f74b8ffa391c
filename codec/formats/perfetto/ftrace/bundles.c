#include "codec/formats/perfetto/ftrace/bundles.h"

#include "codec/core/bisect.h"
#include "codec/formats/perfetto/ftrace/compact.h"
#include "codec/metrics/names.h"
#include "codec/model/kernel/timeline.h"

#include <inttypes.h>

enum {
    INTERNED_KERNEL_SYMBOLS = 26,
};

bool td_bundle_fail(const struct td_trace *trace, struct td_bytes bundle, struct td_error *err)
{
    return td_fail(err, TD_E_MALFORMED, "the ftrace bundle at byte %" PRIu64 " is damaged",
                   td_trace_offset(trace, bundle.data));
}

/* One bundle while it is decoded. */
struct decoding {
    const struct td_bundles *bundles;
    const struct td_chunk *chunk;
    struct td_bundle_stretch stretch;
    struct td_batch *batch;
    struct td_scratch *scratch;
};

static struct td_bundle_stretch stretch_of(const struct td_bundles *bundles,
                                           const struct td_chunk *chunk)
{
    const struct td_bundle_stretch *all = bundles->stretches.items;
    return all[TD_BISECT(i, bundles->stretches.count, all[i].start <= chunk->bytes.data) - 1];
}

/* The recorder hides a kernel address behind a number, which means nothing without its name. */
static struct td_bytes take_function(const struct decoding *decoding, int64_t *number)
{
    const struct td_bundles *bundles = decoding->bundles;
    struct td_bytes name = td_packets_interned_text(bundles->packets, decoding->stretch.state,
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
    if (event->kind == TD_EV_SWITCH && decoding->bundles->recording->has_older_states) {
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
    const struct td_bundles *bundles = decoding->bundles;
    if (ts >= bundles->start && ts >= bundles->complete_from)
        return true;
    const char *why =
        ts < bundles->start ? "before the recording began" : "before all CPUs have events";
    td_tally_add(&decoding->scratch->tally, TD_Q_SKIPPED_EVENTS, td_str(why), 1);
    return false;
}

static bool decode_event(const struct decoding *decoding, struct td_bytes message)
{
    const struct td_event_kinds *kinds = decoding->bundles->kinds;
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

bool td_bundle_decode(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                      struct td_error *err)
{
    struct decoding decoding = {context, chunk, stretch_of(context, chunk), batch,
                                td_batch_scratch(batch)};
    const struct td_trace *trace = decoding.bundles->trace;
    /* No event takes less than two bytes. */
    if (!td_trace_check_memory(trace, chunk->bytes.size / 2 * sizeof(struct td_event), err))
        return false;
    if (chunk->flags & TD_AFTER_LOSS) /* the first pass has counted it */
        td_batch_add_loss(batch, chunk->cpu, chunk->first_time, 0);

    struct td_reader in = td_reader(chunk->bytes);
    for (struct td_field field; td_next_field(&in, &field);)
        if ((field.tag == TD_BUNDLE_EVENT && !decode_event(&decoding, field.bytes)) ||
            (field.tag == TD_BUNDLE_COMPACT && !decode_compact(&decoding, field.bytes)))
            return td_bundle_fail(trace, chunk->bytes, err);
    return true;
}

int32_t td_bundles_tgid(const void *context, int32_t tid, int64_t ts)
{
    return td_lineage_tgid(((const struct td_bundles *)context)->lineage, tid, ts);
}
