#include "codec/model/counters.h"

#include "base/map.h"
#include "codec/metrics/by_task.h"

#define COUNTER_COLUMNS(X) \
    X(I64, ts)             \
    X(I64, dur)            \
    X(TEXT, name)          \
    X(I64, value)          \
    X(I16, kind)           \
    X(I16, cpu)            \
    X(I64, ipid)
TD_TABLE(counter, TD_BLOCKS, COUNTER_COLUMNS);

struct track {
    size_t place;           /* 1 + index in `latest` */
    struct td_gauge *gauge; /* of a marker's counter */
};

struct td_counters {
    struct td_trace *trace;
    struct td_dict names;
    struct td_map tracks;              /* kind and name, owner -> struct track */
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

void td_counters_set(struct td_counters *counters, struct td_counter_track track, int64_t ts,
                     int64_t value)
{
    const void *name = td_dict_put(&counters->names, track.name, NULL);
    struct counter_row row = {.ts = ts,
                              .dur = TD_NULL,
                              .name = td_dict_key(name),
                              .value = value,
                              .kind = track.kind,
                              .cpu = track.kind == TD_COUNTER_CPU ? track.cpu : TD_NULL,
                              .ipid = td_process_id(track.process)};
    struct track *known =
        td_map_put(&counters->tracks, (uint64_t)track.kind << 32 | td_dict_id(name),
                   (uint64_t)(track.process ? row.ipid : row.cpu));
    if (track.kind == TD_COUNTER_MARKER) {
        if (!known->gauge)
            known->gauge = td_gauge_new(counters->trace, track.process, TD_GAUGE_COUNTER, row.name);
        td_gauge_set(known->gauge, ts, (double)value);
    }
    if (!known->place) {
        TD_VEC_PUSH(counters->trace->heap, &counters->latest) = row;
        known->place = counters->latest.count;
        return;
    }
    struct counter_row *previous = &counters->latest.items[known->place - 1];
    previous->dur = ts - previous->ts;
    td_writer_add(&counters->trace->writer, counter_table(), previous);
    *previous = row;
}

void td_counters_finish(struct td_counters *counters)
{
    TD_VEC_EACH(row, &counters->latest)
        td_writer_add(&counters->trace->writer, counter_table(), row);
}
