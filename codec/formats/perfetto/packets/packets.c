#include "codec/formats/perfetto/packets/packets.h"

#include "codec/formats/perfetto/packets/sequences.h"

enum {
    TAG_INTERNED_ID = TD_TAG(1, VARINT), /* in every kind of entry */
    TAG_INTERNED_TEXT = TD_TAG(2, BYTES),
    FIELDS_BEFORE_TEXT = 8, /* at most; a writer has only the id there */
};

struct kind {
    uint32_t number;
    uint64_t count;
    const uint8_t *end; /* of the last such packet */
    bool is_read;
};

struct td_packets {
    struct td_trace *trace;
    struct td_bytes all; /* whole packets only */
    uint32_t machine;    /* whose packets we read */
    struct td_map kinds;
    struct td_map interned; /* (state and field, iid) to the entry's bytes */
    struct td_clock_graph *clocks;
};

static uint64_t interned_key(uint32_t state, uint32_t field)
{
    return (uint64_t)state << 32 | field;
}

uint64_t td_interned_id(struct td_bytes entry)
{
    return td_find_field(entry, TAG_INTERNED_ID).value;
}

static bool intern_entries(struct td_packets *packets, uint32_t state, struct td_bytes data)
{
    struct td_reader in = td_reader(data);
    for (struct td_field field;
         !td_heap_exceeded(packets->trace->heap, 0) && td_next_field(&in, &field);) {
        if (!field.bytes.size)
            continue;
        uint64_t iid = td_interned_id(field.bytes);
        struct td_bytes *entry =
            td_map_put(&packets->interned, interned_key(state, td_field_number(&field)), iid);
        if (!entry->data) /* the first holds, as in Perfetto */
            *entry = field.bytes;
    }
    return !in.failed;
}

static bool intern(struct td_packets *packets, uint32_t state, struct td_bytes packet)
{
    struct td_reader in = td_reader(packet);
    for (struct td_field field; td_next_field(&in, &field);)
        if (field.tag == TD_TAG_INTERNED && !intern_entries(packets, state, field.bytes))
            return false;
    return true;
}

static void count_lost(struct td_trace *trace, uint32_t kind, const char *what)
{
    char name[TD_MAX_KIND_NAME];
    td_tally_printf(&trace->tally, TD_Q_LOST_EVENTS, 1, "%s %s", td_packet_kind_name(kind, name),
                    what);
}

/* False if it is not valid protobuf. */
static bool index_packet(struct td_packets *packets, struct td_sequences *sequences,
                         const struct td_packet_header *header)
{
    if (header->machine != packets->machine) {
        td_trace_count(packets->trace, TD_Q_SKIPPED_RECORDS, "packets of another machine", 1);
        return true;
    }
    if (header->bodies > 1)
        td_trace_count(packets->trace, TD_Q_SKIPPED_FIELDS, "TracePacket with several contents",
                       header->bodies - 1);
    struct kind *kind = td_map_put(&packets->kinds, header->kind, 0);
    *kind = (struct kind){header->kind, kind->count + 1, header->whole.data + header->whole.size,
                          false};

    const struct td_sequence *sequence = td_sequences_follow(sequences, header);
    if (sequence->follows_gap) /* how much is missing is not known, so this is a lower bound */
        count_lost(packets->trace, header->kind, "after a gap in its sequence");
    if (header->has_interned && !intern(packets, sequence->state, header->whole))
        return false;
    return header->kind != TD_PACKET_CLOCK_SNAPSHOT ||
           td_clock_graph_add(packets->clocks, header->sequence, header->body);
}

struct td_packets *td_packets_index(struct td_trace *trace, struct td_bytes file, uint32_t machine,
                                    struct td_error *err)
{
    struct td_packets *packets = TD_ARENA_NEW(&trace->arena, struct td_packets);
    *packets = (struct td_packets){.trace = trace,
                                   .all = file,
                                   .machine = machine,
                                   .kinds = td_map_make(trace->heap, sizeof(struct kind)),
                                   .interned = td_map_make(trace->heap, sizeof(struct td_bytes)),
                                   .clocks = td_clock_graph_new(trace)};
    struct td_sequences sequences = td_sequences_make(trace->heap);
    const uint8_t *checked = file.data;
    for (struct td_reader in = td_reader(file); in.left;) {
        const uint8_t *start = in.at;
        struct td_packet_header header;
        if (!td_framing_next(&in, &header) || !index_packet(packets, &sequences, &header)) {
            td_framing_fail(trace, start, err);
            return NULL;
        }
        if (!td_framing_check(trace, in.at, &checked, err))
            return NULL;
    }
    td_sequences_free(&sequences);
    td_clock_graph_link(packets->clocks);
    return td_trace_check(trace, 0, err) ? packets : NULL;
}

uint64_t td_packets_count(const struct td_packets *packets, enum td_packet_kind kind)
{
    const struct kind *found = td_map_find(&packets->kinds, kind, 0);
    return found ? found->count : 0;
}

uint64_t td_packets_size(const struct td_packets *packets)
{
    return packets->all.size;
}

struct td_bytes td_packets_interned(const struct td_packets *packets, uint32_t state,
                                    uint32_t field, uint64_t iid)
{
    const struct td_bytes *entry = td_map_find(&packets->interned, interned_key(state, field), iid);
    return entry ? *entry : TD_NO_BYTES;
}

struct td_bytes td_packets_interned_text(const struct td_packets *packets, uint32_t state,
                                         uint32_t field, uint64_t iid)
{
    struct td_reader in = td_reader(td_packets_interned(packets, state, field, iid));
    struct td_field text;
    for (int i = 0; i <= FIELDS_BEFORE_TEXT && td_next_field(&in, &text); i++)
        if (text.tag == TAG_INTERNED_TEXT)
            return td_text_head(text.bytes);
    return TD_NO_BYTES;
}

int64_t td_packets_time(const struct td_packets *packets, uint32_t sequence, uint32_t clock,
                        uint64_t ns)
{
    return td_clock_graph_convert(packets->clocks, sequence, clock, ns);
}

struct walk {
    struct td_packets *packets;
    struct td_sequences sequences;
    const uint32_t *kinds;
    td_packet_visitor *visit;
    void *context;
};

static bool is_among(const uint32_t *kinds, uint32_t kind)
{
    while (*kinds != TD_KINDS_END && *kinds != kind)
        kinds++;
    return *kinds == kind;
}

/* Only the first walk over a kind counts. Always true. */
static bool leave_out(const struct td_packets *packets, struct td_sequence *sequence,
                      uint32_t number, const char *why)
{
    sequence->is_interrupted = true;
    const struct kind *kind = td_map_find(&packets->kinds, number, 0);
    if (!kind->is_read)
        count_lost(packets->trace, number, why);
    return true;
}

static bool walk_packet(struct walk *walk, const struct td_packet_header *header,
                        struct td_error *err)
{
    const struct td_packets *packets = walk->packets;
    struct td_sequence *sequence = td_sequences_follow(&walk->sequences, header);
    uint32_t clock = header->clock ? header->clock : sequence->default_clock;
    if (!clock)
        clock = td_clock_graph_default(packets->clocks, header->kind);
    /* A snapshot sets its incremental clocks, and does not also advance them. */
    bool has_time = header->has_timestamp && header->kind != TD_PACKET_CLOCK_SNAPSHOT;
    uint64_t ns = has_time ? td_sequences_time(&walk->sequences, sequence, header, clock) : 0;
    if (!is_among(walk->kinds, header->kind))
        return true;
    if (header->needs_state && !sequence->is_whole)
        return leave_out(packets, sequence, header->kind, "whose incremental state was lost");

    struct td_packet packet = {
        .kind = header->kind,
        .body = header->body,
        .whole = header->whole,
        .ts = has_time ? td_packets_time(packets, header->sequence, clock, ns) : TD_NULL,
        .clock = clock,
        .sequence = header->sequence,
        .pid = header->pid,
        .state = sequence->state,
        .state_is_whole = sequence->is_whole,
        .defaults = sequence->defaults,
        .follows_loss = sequence->is_interrupted};
    if (has_time && packet.ts == TD_NULL)
        return leave_out(packets, sequence, header->kind, "whose time cannot be converted");
    sequence->is_interrupted = false;
    return walk->visit(walk->context, &packet, err);
}

bool td_packets_each(struct td_packets *packets, const uint32_t *kinds, td_packet_visitor *visit,
                     void *context, struct td_error *err)
{
    const uint8_t *checked = packets->all.data, *end = checked;
    for (const uint32_t *number = kinds; *number != TD_KINDS_END; number++) {
        const struct kind *kind = td_map_find(&packets->kinds, *number, 0);
        if (kind)
            end = MAX(end, kind->end);
    }

    struct walk walk = {packets, td_sequences_make(packets->trace->heap), kinds, visit, context};
    struct td_reader in = td_reader(td_bytes_head(packets->all, (size_t)(end - checked)));
    for (struct td_packet_header header; td_framing_next(&in, &header);)
        if ((header.machine == packets->machine && !walk_packet(&walk, &header, err)) ||
            !td_framing_check(packets->trace, in.at, &checked, err))
            return false;
    td_sequences_free(&walk.sequences);

    for (const uint32_t *number = kinds; *number != TD_KINDS_END; number++) {
        struct kind *kind = td_map_find(&packets->kinds, *number, 0);
        if (kind)
            kind->is_read = true;
    }
    return td_trace_check(packets->trace, 0, err);
}

static int compare_kinds(const void *a, const void *b)
{
    return TD_COMPARE(((const struct kind *)a)->number, ((const struct kind *)b)->number);
}

bool td_packets_count_unread(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err)
{
    const uint32_t *framing = TD_KINDS(TD_PACKET_NONE, TD_PACKET_CLOCK_SNAPSHOT,
                                       TD_PACKET_SYNCHRONIZATION_MARKER, TD_PACKET_TRACE_UUID);
    size_t count = 0;
    const struct kind *kinds = td_map_drain(&packets->kinds, compare_kinds, &count);
    for (size_t i = 0; i < count; i++) {
        char name[TD_MAX_KIND_NAME];
        if (!kinds[i].is_read && !is_among(framing, kinds[i].number))
            td_trace_count(trace, TD_Q_SKIPPED_RECORDS, td_packet_kind_name(kinds[i].number, name),
                           kinds[i].count);
    }
    return td_trace_check(trace, 0, err);
}
