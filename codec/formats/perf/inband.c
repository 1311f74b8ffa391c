#include "codec/formats/perf/inband.h"

#include "codec/formats/perf/records.h"

#include <glib.h>

enum {
    FIRST_ATTR_SIZE = 64, /* the oldest recorders leave the size at 0 */
};

struct collector {
    struct td_trace *trace;
    struct td_perf_header *header;
    TD_VEC(uint8_t) build_ids; /* the records back to back, as the feature has them */
};

static void set_feature(const struct collector *collector, const struct td_perf_record *record,
                        uint64_t feature, struct td_reader body)
{
    if (feature >= TD_PERF_FEATURE_COUNT || !body.left)
        return;
    if (record->transient)
        body.at = td_arena_copy(&collector->trace->arena, td_reader_rest(&body)).data;
    collector->header->features[feature] = body;
}

static void add_event(const struct collector *collector, struct td_reader *in)
{
    struct td_reader size_field = td_reader_at(*in, sizeof(uint32_t), sizeof(uint32_t));
    uint32_t size = td_read_u32(&size_field);
    struct td_reader attr = td_read_part(in, MAX(size, FIRST_ATTR_SIZE));
    td_perf_add_event(collector->trace, collector->header, attr, *in);
}

/* simpleperf opens more counters when a CPU comes online. */
static void add_event_ids(struct td_perf_header *header, struct td_reader *in)
{
    for (size_t left = td_reader_count(in, td_read_u64(in), 2 * sizeof(uint64_t)); left; left--) {
        uint64_t index = td_read_u64(in), id = td_read_u64(in);
        if (index < header->events.count)
            *(size_t *)td_map_put(&header->event_of_id, id, 0) = index;
    }
}

static void add_tracing_data(const struct collector *collector, struct td_perf_record *record)
{
    struct td_reader *in = &record->body;
    uint32_t size = td_read_u32(in);
    if (collector->header->is_pipe && size <= in->left)
        td_read_bytes(in, in->left - size); /* padding, in all but old versions */
    set_feature(collector, record, TD_PERF_TRACING_DATA, td_read_part(in, size));
}

static void collect(struct collector *collector, struct td_perf_record *record)
{
    struct td_reader *in = &record->body;
    switch (record->type) {
    case TD_PERF_ATTR_RECORD:
        if (collector->header->is_pipe && !record->transient)
            add_event(collector, in);
        break;
    case TD_PERF_FEATURE_RECORD: {
        uint64_t feature = td_read_u64(in);
        set_feature(collector, record, feature, *in);
        break;
    }
    case TD_PERF_BUILD_ID_RECORD:
        TD_VEC_APPEND(collector->trace->heap, &collector->build_ids,
                      in->at - TD_PERF_RECORD_HEADER_SIZE, in->left + TD_PERF_RECORD_HEADER_SIZE);
        break;
    case TD_PERF_TRACING_DATA_RECORD:
    case TD_SIMPLEPERF_TRACING_DATA:
        add_tracing_data(collector, record);
        break;
    case TD_SIMPLEPERF_EVENT_ID:
        add_event_ids(collector->header, in);
        break;
    default:
        break;
    }
}

/* Old simpleperf files pass for Linux perf's, but lack the version that it always writes. */
static bool may_have_any(const struct td_perf_header *header)
{
    return header->dialect != TD_PERF_HIPERF && !header->features[TD_PERF_VERSION].left;
}

bool td_perf_inband_read(struct td_trace *trace, struct td_perf_header *header,
                         struct td_error *err)
{
    if (!may_have_any(header))
        return true;
    struct collector collector = {.trace = trace, .header = header};
    struct td_perf_records records = td_perf_records_make(trace, header);
    records.skim = true;
    struct td_perf_record record;
    while (records.error.code == TD_OK && td_perf_records_next(&records, &record)) {
        collect(&collector, &record);
        td_perf_check_record(&record, &records.error);
    }
    td_perf_records_close(&records);
    if (records.error.code != TD_OK) {
        *err = records.error;
        return false;
    }
    if (collector.build_ids.count)
        header->features[TD_PERF_BUILD_ID] = (struct td_reader){
            collector.build_ids.items, collector.build_ids.count, header->data.big_endian, false};
    return header->events.count ||
           td_fail(err, TD_E_TRUNCATED, "the perf.data ends before it describes any event");
}
