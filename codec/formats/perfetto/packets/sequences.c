#include "codec/formats/perfetto/packets/sequences.h"

#include "codec/formats/perfetto/packets/clocks.h"

struct scale {
    struct td_clock_reading last;
    uint32_t gaps; /* of the sequence, at the snapshot */
};

struct td_sequences td_sequences_make(struct td_heap *heap)
{
    return (struct td_sequences){.by_id = td_map_make(heap, sizeof(struct td_sequence)),
                                 .scales = td_map_make(heap, sizeof(struct scale))};
}

void td_sequences_free(struct td_sequences *sequences)
{
    td_heap_release(sequences->by_id.heap, sequences->by_id.slots);
    td_heap_release(sequences->scales.heap, sequences->scales.slots);
}

static void set_defaults(struct td_sequence *sequence, struct td_bytes defaults)
{
    sequence->defaults = defaults;
    sequence->default_clock = (uint32_t)td_find_field(defaults, TD_TAG_CLOCK).value;
}

static void set_scales(struct td_sequences *sequences, const struct td_sequence *sequence,
                       const struct td_packet_header *header)
{
    struct td_reader in = td_reader(header->body);
    for (struct td_clock_reading reading;
         !td_heap_exceeded(sequences->scales.heap, 0) && td_clock_reading_next(&in, &reading);) {
        struct scale *scale = td_map_put(
            &sequences->scales, td_clock_scope(header->sequence, reading.clock), reading.clock);
        *scale = (struct scale){reading, sequence->gaps};
    }
}

struct td_sequence *td_sequences_follow(struct td_sequences *sequences,
                                        const struct td_packet_header *header)
{
    struct td_sequence *sequence = td_map_put(&sequences->by_id, header->sequence, 0);
    sequences->configs += header->kind == TD_PACKET_TRACE_CONFIG;
    uint32_t recording = MAX(sequences->configs, 1);
    /* The service flags the first packet of every sequence as following a drop. */
    bool is_first = sequence->recording != recording || header->is_first;
    sequence->follows_gap = header->follows_drop && !is_first;
    sequence->gaps += sequence->follows_gap;
    sequence->is_interrupted |= sequence->follows_gap || recording > MAX(sequence->recording, 1);
    sequence->recording = recording;
    /* A lost packet may have cleared the state, so what was interned before it is in doubt. */
    if (!sequence->state || header->follows_drop || header->clears_state) {
        sequence->state = ++sequences->last_state;
        sequence->is_whole = header->clears_state;
    }
    if (header->clears_state || header->defaults.data)
        set_defaults(sequence, header->defaults);
    if (header->kind == TD_PACKET_CLOCK_SNAPSHOT)
        set_scales(sequences, sequence, header);
    return sequence;
}

uint64_t td_sequences_time(struct td_sequences *sequences, const struct td_sequence *sequence,
                           const struct td_packet_header *header, uint32_t clock)
{
    struct scale *scale =
        td_map_find(&sequences->scales, td_clock_scope(header->sequence, clock), clock);
    if (!scale)
        return header->timestamp;
    uint64_t ns = 0;
    if (__builtin_mul_overflow(header->timestamp, scale->last.unit, &ns))
        ns = UINT64_MAX;
    if (!scale->last.is_incremental)
        return ns;
    if (scale->gaps != sequence->gaps || __builtin_add_overflow(scale->last.ns, ns, &ns))
        ns = UINT64_MAX;
    return scale->last.ns = ns;
}
