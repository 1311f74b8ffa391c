#include "codec/model/counters.h"

#include "base/map.h"
#include "codec/metrics/by_task.h"
#include "codec/model/decimal.h"

#define COUNTER_COLUMNS(X) \
    X(I64, ts)             \
    X(I64, dur)            \
    X(TEXT, name)          \
    X(I64, value)          \
    X(I16, kind)           \
    X(I16, cpu)            \
    X(I64, ipid)           \
    X(TEXT, exact_value)
TD_TABLE(counter, TD_BLOCKS, COUNTER_COLUMNS);

struct track {
    size_t place;           /* 1 + index in `latest` */
    struct td_gauge *gauge; /* of a process's counter */
    uint8_t *decimal;       /* room for the latest sample's, once one has needed it */
};

struct td_counters {
    struct td_trace *trace;
    struct td_dict names;
    struct td_map tracks;              /* instance, kind and name, owner -> struct track */
    TD_VEC(struct counter_row) latest; /* written when the next sample gives it a duration */
};

struct td_counters *td_counters_new(struct td_trace *trace)
{
    struct td_counters *counters = TD_ARENA_NEW(&trace->arena, struct td_counters);
    counters->trace = trace;
    counters->names = td_dict_make(trace->heap, 0);
    counters->tracks = td_map_make(trace->heap, sizeof(struct track));
    return counters;
}

/* `decimal` has no value unless `value` is TD_NULL. */
static void add_sample(struct td_counters *counters, struct td_counter_track track, int64_t ts,
                       int64_t value, struct td_bytes decimal)
{
    const void *name = td_dict_put(&counters->names, track.name, NULL);
    bool is_of_process = track.kind >= TD_COUNTER_MARKER;
    struct counter_row row = {.ts = ts,
                              .dur = TD_NULL,
                              .name = td_dict_key(name),
                              .value = value,
                              .kind = track.kind,
                              .cpu = is_of_process ? TD_NULL : track.cpu,
                              .ipid = td_process_id(track.process)};
    struct track *known = td_map_put(
        &counters->tracks, ((uint64_t)track.instance << 3 | track.kind) << 32 | td_dict_id(name),
        (uint64_t)(track.kind == TD_COUNTER_CPU ? row.cpu : row.ipid));
    if (is_of_process && !track.has_no_metrics) {
        if (!known->gauge)
            known->gauge = td_gauge_new(counters->trace, track.process, TD_GAUGE_COUNTER, row.name);
        td_gauge_set(known->gauge, ts, decimal.size ? td_decimal_value(decimal) : (double)value);
    }
    if (known->place) {
        struct counter_row *previous = &counters->latest.items[known->place - 1];
        previous->dur = ts - previous->ts;
        td_writer_add(&counters->trace->writer, counter_table(), previous);
    } else {
        known->place = counters->latest.count + 1;
    }
    if (decimal.size) {
        if (!known->decimal)
            known->decimal = td_arena_alloc(&counters->trace->arena, TD_MAX_DECIMAL);
        row.exact_value =
            td_bytes(memcpy(known->decimal, decimal.data, decimal.size), decimal.size);
    }
    TD_VEC_AT(counters->trace->heap, &counters->latest, known->place - 1) = row;
}

void td_counters_set(struct td_counters *counters, struct td_counter_track track, int64_t ts,
                     int64_t value)
{
    add_sample(counters, track, ts, value, TD_NO_BYTES);
}

void td_counters_set_decimal(struct td_counters *counters, struct td_counter_track track,
                             int64_t ts, struct td_bytes decimal)
{
    add_sample(counters, track, ts, TD_NULL, decimal);
}

void td_counters_finish(struct td_counters *counters)
{
    TD_VEC_EACH(row, &counters->latest)
        td_writer_add(&counters->trace->writer, counter_table(), row);
}
