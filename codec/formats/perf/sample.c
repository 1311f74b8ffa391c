#include "codec/formats/perf/sample.h"

#define FIELD(name) (1ULL << TD_PERF_##name)

enum {
    WORD = sizeof(uint64_t),

    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

static size_t bits_in(uint64_t mask)
{
    size_t count = 0;
    for (; mask; mask &= mask - 1)
        count++;
    return count;
}

/* How many words come before the id; -1 if there is none. */
static int id_position(const struct td_perf_event *event)
{
    if (td_perf_has(event, TD_PERF_IDENTIFIER))
        return 0;
    if (!td_perf_has(event, TD_PERF_ID))
        return -1;
    return (int)bits_in(event->sample_type & (FIELD(IP) | FIELD(TID) | FIELD(TIME) | FIELD(ADDR)));
}

bool td_perf_check_sample_ids(const struct td_perf_header *header, struct td_error *err)
{
    bool is_sampled = false; /* `perf stat record` only counts */
    TD_VEC_EACH(event, &header->events)
        is_sampled |= event->period != 0;
    int position = id_position(header->events.items);
    for (size_t i = 1; is_sampled && i < header->events.count; i++)
        if (position < 0 || id_position(&header->events.items[i]) != position)
            return td_fail(err, TD_E_MALFORMED,
                           "the perf.data has %zu events, but no id that tells their samples apart",
                           header->events.count);
    return true;
}

const struct td_perf_event *td_perf_sample_event(const struct td_perf_header *header,
                                                 struct td_reader *body)
{
    const struct td_perf_event *events = header->events.items;
    if (header->events.count == 1)
        return events;
    struct td_reader id = td_reader_at(*body, (uint64_t)id_position(events) * WORD, WORD);
    if (id.failed) {
        td_reader_fail(body);
        return NULL;
    }
    const size_t *index = td_map_find(&header->event_of_id, td_read_u64(&id), 0);
    return index ? &events[*index] : NULL;
}

static struct td_reader read_items(struct td_reader *in, uint64_t count, size_t item_size)
{
    return td_read_part(in, td_reader_count(in, count, item_size) * item_size);
}

/* Passes over those of `fields`, one word each, that the event records. */
static void skip_words(struct td_reader *in, const struct td_perf_event *event, uint64_t fields)
{
    td_read_bytes(in, bits_in(event->sample_type & fields) * WORD);
}

static struct td_reader read_counters(struct td_reader *in, uint64_t format)
{
    struct td_reader start = *in;
    uint64_t members = format & TD_PERF_READ_GROUP ? td_read_u64(in) : 1;
    read_items(in, bits_in(format & (TD_PERF_READ_TIME_ENABLED | TD_PERF_READ_TIME_RUNNING)), WORD);
    read_items(in, members, (1 + bits_in(format & (TD_PERF_READ_ID | TD_PERF_READ_LOST))) * WORD);
    return td_read_part(&start, start.left - in->left);
}

static struct td_reader read_branches(struct td_reader *in, uint64_t branch_sample_type)
{
    uint64_t count = td_read_u64(in);
    if (branch_sample_type & BRANCH_HW_INDEX)
        td_read_u64(in);
    struct td_reader branches = read_items(in, count, 3 * WORD);
    if (branch_sample_type & BRANCH_COUNTERS)
        read_items(in, count, WORD);
    return branches;
}

static struct td_reader read_registers(struct td_reader *in, uint64_t abi, uint64_t sampled)
{
    return read_items(in, abi ? bits_in(sampled) : 0, WORD);
}

/* The part that the kernel filled. */
static struct td_reader read_user_stack(struct td_reader *in)
{
    struct td_reader stack = td_read_part(in, td_read_u64(in));
    uint64_t filled = stack.left ? td_read_u64(in) : 0;
    return td_read_part(&stack, filled < stack.left ? filled : stack.left);
}

static void read_fixed_fields(const struct td_perf_event *event, struct td_reader *in,
                              struct td_perf_sample *out)
{
    skip_words(in, event, FIELD(IDENTIFIER));
    if (td_perf_has(event, TD_PERF_IP))
        out->ip = td_read_u64(in);
    if (td_perf_has(event, TD_PERF_TID)) {
        out->pid = (int32_t)td_read_u32(in);
        out->tid = (int32_t)td_read_u32(in);
    }
    if (td_perf_has(event, TD_PERF_TIME))
        out->time = td_read_u64(in);
    skip_words(in, event, FIELD(ADDR) | FIELD(ID) | FIELD(STREAM_ID));
    if (td_perf_has(event, TD_PERF_CPU)) {
        out->cpu = td_read_u32(in);
        td_read_u32(in);
    }
    out->period = td_perf_has(event, TD_PERF_PERIOD) ? td_read_u64(in) : event->period;
}

static void read_sized_fields(const struct td_perf_event *event, struct td_reader *in,
                              struct td_perf_sample *out)
{
    if (td_perf_has(event, TD_PERF_READ))
        out->counters = read_counters(in, event->read_format);
    if (td_perf_has(event, TD_PERF_CALLCHAIN))
        out->chain = read_items(in, td_read_u64(in), WORD);
    if (td_perf_has(event, TD_PERF_RAW))
        out->raw = td_read_part(in, td_read_u32(in));
    if (td_perf_has(event, TD_PERF_BRANCH_STACK))
        out->branches = read_branches(in, event->branch_sample_type);
    if (td_perf_has(event, TD_PERF_REGS_USER)) {
        out->register_abi = td_read_u64(in);
        out->registers = read_registers(in, out->register_abi, event->user_registers);
    }
    if (td_perf_has(event, TD_PERF_SERVER_PID)) /* in any dialect: a killed recorder states none */
        out->server_pids = read_items(in, td_read_u64(in), WORD);
    if (td_perf_has(event, TD_PERF_STACK_USER))
        out->user_stack = read_user_stack(in);
}

static void skip_last_fields(const struct td_perf_event *event, struct td_reader *in)
{
    if (event->sample_type & (FIELD(WEIGHT) | FIELD(WEIGHT_STRUCT)))
        td_read_u64(in);
    skip_words(in, event, FIELD(DATA_SRC) | FIELD(TRANSACTION));
    if (td_perf_has(event, TD_PERF_REGS_INTR))
        read_registers(in, td_read_u64(in), event->interrupt_registers);
    skip_words(in, event,
               FIELD(PHYS_ADDR) | FIELD(CGROUP) | FIELD(DATA_PAGE_SIZE) | FIELD(CODE_PAGE_SIZE));
    if (td_perf_has(event, TD_PERF_AUX))
        td_read_bytes(in, td_read_u64(in));
}

void td_perf_sample_read(const struct td_perf_header *header, const struct td_perf_event *event,
                         struct td_reader *body, struct td_perf_sample *out)
{
    bool hiperf = header->dialect == TD_PERF_HIPERF;
    *out = (struct td_perf_sample){.event = event};
    read_fixed_fields(event, body, out);
    read_sized_fields(event, body, out);
    skip_last_fields(event, body);
    if (hiperf && !out->chain.left && body->left == WORD)
        out->stack_id = td_read_u64(body);
}

static uint64_t word_at(struct td_reader body, uint64_t offset)
{
    struct td_reader word = td_reader_at(body, offset, WORD);
    return td_read_u64(&word);
}

static uint64_t sample_time(const struct td_perf_header *header, struct td_reader body)
{
    const struct td_perf_event *event = td_perf_sample_event(header, &body);
    if (!event || !td_perf_has(event, TD_PERF_TIME))
        return 0;
    uint64_t before = FIELD(IDENTIFIER) | FIELD(IP) | FIELD(TID);
    return word_at(body, bits_in(event->sample_type & before) * WORD);
}

/* The kernel's other records end with some of a sample's fields. Where events differ in which,
 * the last is the id. */
struct td_perf_trailer td_perf_trailer_read(const struct td_perf_header *header,
                                            struct td_reader body)
{
    struct td_perf_trailer trailer = {0};
    const struct td_perf_event *event = header->events.items;
    if (td_perf_has(event, TD_PERF_IDENTIFIER)) {
        const size_t *index = td_map_find(&header->event_of_id, word_at(body, body.left - WORD), 0);
        if (!index)
            return trailer;
        event += *index;
    }
    if (!event->sample_id_all || !td_perf_has(event, TD_PERF_TIME))
        return trailer;
    uint64_t last = FIELD(TIME) | FIELD(ID) | FIELD(STREAM_ID) | FIELD(CPU) | FIELD(IDENTIFIER);
    uint64_t time_at = body.left - bits_in(event->sample_type & last) * WORD;
    trailer.time = word_at(body, time_at);
    if (td_perf_has(event, TD_PERF_TID)) {
        struct td_reader ids = td_reader_at(body, time_at - WORD, WORD);
        trailer.pid = (int32_t)td_read_u32(&ids);
        trailer.tid = (int32_t)td_read_u32(&ids);
    }
    return trailer;
}

uint64_t td_perf_record_time(const struct td_perf_header *header,
                             const struct td_perf_record *record)
{
    if (record->type == TD_PERF_SAMPLE)
        return sample_time(header, record->body);
    return record->type < TD_PERF_ATTR_RECORD ? td_perf_trailer_read(header, record->body).time : 0;
}
