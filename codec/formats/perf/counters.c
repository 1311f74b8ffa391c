#include "codec/formats/perf/counters.h"

#define COUNTER_COLUMNS(X) \
    X(I64, ts)             \
    X(I64, sample_id)      \
    X(I32, event_type_id)  \
    X(I64, counter_id)     \
    X(I64, value)          \
    X(I64, increase)       \
    X(I64, time_enabled)   \
    X(I64, time_running)
TD_TABLE(perf_counter, TD_BLOCKS, COUNTER_COLUMNS);

struct td_perf_counters td_perf_counters_make(struct td_trace *trace,
                                              const struct td_perf_header *header,
                                              struct td_perf_weights *weights)
{
    return (struct td_perf_counters){trace, header, weights,
                                     td_map_make(trace->heap, sizeof(uint64_t))};
}

static int64_t read_optional(struct td_trace *trace, struct td_reader *in, bool present)
{
    return present ? td_trace_quantity(trace, "perf_counter", td_read_u64(in)) : TD_NULL;
}

static void read_times(struct td_trace *trace, struct td_reader *in, uint64_t format,
                       struct perf_counter_row *row)
{
    row->time_enabled = read_optional(trace, in, format & TD_PERF_READ_TIME_ENABLED);
    row->time_running = read_optional(trace, in, format & TD_PERF_READ_TIME_RUNNING);
}

/* Without ids, a group's members are the events that follow its leader. NULL if there is none. */
static const struct td_perf_event *event_of(const struct td_perf_header *header,
                                            const struct td_perf_event *leader, size_t member,
                                            int64_t id)
{
    const size_t *known = id == TD_NULL ? NULL : td_map_find(&header->event_of_id, (uint64_t)id, 0);
    if (known)
        return &header->events.items[*known];
    size_t index = (size_t)(leader - header->events.items) + member;
    return (id == TD_NULL || !member) && index < header->events.count ? leader + member : NULL;
}

/* An event has a counter per CPU or thread, each with its id. Where threads inherit a counter,
 * they share the id but count apart. */
static uint64_t *total_of(struct td_perf_counters *counters, const struct td_perf_sample *sample,
                          const struct perf_counter_row *row)
{
    uint64_t thread = sample->event->inherit ? (uint32_t)sample->tid : 0;
    if (row->counter_id != TD_NULL)
        return td_map_put(&counters->totals, (uint64_t)row->counter_id, thread);
    return td_map_put(&counters->totals, ~(uint64_t)row->event_type_id,
                      (uint64_t)sample->cpu << 32 | thread);
}

bool td_perf_counters_add(struct td_perf_counters *counters, const struct td_perf_sample *sample,
                          const struct td_perf_site *site)
{
    struct td_trace *trace = counters->trace;
    const struct td_perf_header *header = counters->header;
    struct td_reader in = sample->counters;
    uint64_t format = sample->event->read_format;
    bool group = format & TD_PERF_READ_GROUP, weighs_own = header->dialect == TD_PERF_LINUX;

    struct perf_counter_row row = {.ts = site->ts, .sample_id = site->sample_id};
    uint64_t members = group ? td_read_u64(&in) : 1;
    if (group)
        read_times(trace, &in, format, &row);
    for (size_t member = 0; member < members; member++) {
        uint64_t value = td_read_u64(&in);
        if (!group)
            read_times(trace, &in, format, &row);
        row.counter_id = read_optional(trace, &in, format & TD_PERF_READ_ID);
        if (format & TD_PERF_READ_LOST)
            td_read_u64(&in); /* the LOST records count the same */
        const struct td_perf_event *event = event_of(header, sample->event, member, row.counter_id);
        row.event_type_id = event ? event - header->events.items : TD_NULL;

        uint64_t *total = total_of(counters, sample, &row);
        uint64_t increase = value >= *total ? value - *total : value; /* else it has restarted */
        *total = value;
        row.value = td_trace_quantity(trace, "perf_counter", value);
        row.increase = td_trace_quantity(trace, "perf_counter", increase);
        td_writer_add(&trace->writer, perf_counter_table(), &row);
        if (event && increase && (weighs_own || event != sample->event))
            td_perf_weights_add(counters->weights, event, sample->pid, sample->tid,
                                site->callchain_id, row.increase);
    }
    return weighs_own;
}
