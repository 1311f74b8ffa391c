#include "codec/formats/perfetto/packets/clocks.h"

#include "base/map.h"
#include "base/wire.h"
#include "codec/core/bisect.h"
#include "codec/formats/perfetto/packets/kinds.h"

#include <glib.h>

enum {
    MAX_STEPS = 8, /* from a clock to the timeline; real traces need two */
};

/* One instant, on a clock and on the next one toward the timeline. */
struct point {
    int64_t from, to;
};

struct clock {
    uint32_t id;
    unsigned
        rank; /* 1 for the timeline, 2 for its neighbours and so on; 0 if nothing leads there */
    struct clock *next;
    TD_VEC(struct point) points;
    bool was_set_back; /* so that a time on it may mean two instants */
};

struct reading {
    struct clock *clock;
    int64_t ns;
};

struct snapshot {
    size_t first, end; /* in `readings` */
};

struct td_clock_graph {
    struct td_trace *trace;
    struct td_map by_id; /* (scope, id) to a pointer to the clock */
    TD_VEC(struct clock *) clocks;
    TD_VEC(struct reading) readings;
    TD_VEC(struct snapshot) snapshots;
    uint32_t primary, timeline;
};

static uint64_t scaled(uint64_t count, uint64_t unit)
{
    uint64_t ns = 0;
    return __builtin_mul_overflow(count, unit, &ns) ? UINT64_MAX : ns;
}

static bool read_clock(struct td_bytes message, struct td_clock_reading *reading)
{
    *reading = (struct td_clock_reading){.unit = 1};
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == TD_TAG(1, VARINT))
            reading->clock = (uint32_t)field.value;
        else if (field.tag == TD_TAG(2, VARINT))
            reading->ns = field.value;
        else if (field.tag == TD_TAG(3, VARINT))
            reading->is_incremental = field.value != 0;
        else if (field.tag == TD_TAG(4, VARINT))
            reading->unit = MAX(field.value, 1);
    }
    reading->ns = scaled(reading->ns, reading->unit);
    return !in.failed;
}

bool td_clock_reading_next(struct td_reader *in, struct td_clock_reading *reading)
{
    for (struct td_field field; td_next_field(in, &field);) {
        if (field.tag != TD_TAG(1, BYTES))
            continue;
        if (read_clock(field.bytes, reading))
            return true;
        td_reader_fail(in);
    }
    return false;
}

struct td_clock_graph *td_clock_graph_new(struct td_trace *trace)
{
    struct td_clock_graph *graph = TD_ARENA_NEW(&trace->arena, struct td_clock_graph);
    graph->trace = trace;
    graph->by_id = td_map_make(trace->heap, sizeof(struct clock *));
    return graph;
}

static struct clock *find_clock(const struct td_clock_graph *graph, uint32_t sequence, uint32_t id)
{
    struct clock **found = td_map_find(&graph->by_id, td_clock_scope(sequence, id), id);
    return found ? *found : NULL;
}

static struct clock *put_clock(struct td_clock_graph *graph, uint32_t sequence, uint32_t id)
{
    struct clock **slot = td_map_put(&graph->by_id, td_clock_scope(sequence, id), id);
    if (!*slot) {
        *slot = TD_ARENA_NEW(&graph->trace->arena, struct clock);
        (*slot)->id = id;
        TD_VEC_PUSH(graph->trace->heap, &graph->clocks) = *slot;
    }
    return *slot;
}

bool td_clock_graph_add(struct td_clock_graph *graph, uint32_t sequence, struct td_bytes snapshot)
{
    struct td_heap *heap = graph->trace->heap;
    size_t first = graph->readings.count;
    struct td_reader in = td_reader(snapshot);
    for (struct td_clock_reading reading;
         !td_heap_exceeded(heap, 0) && td_clock_reading_next(&in, &reading);)
        if (reading.ns <= TD_MAX_TIME)
            TD_VEC_PUSH(heap, &graph->readings) =
                (struct reading){put_clock(graph, sequence, reading.clock), (int64_t)reading.ns};
    TD_VEC_PUSH(heap, &graph->snapshots) = (struct snapshot){first, graph->readings.count};

    struct td_reader again = td_reader(snapshot);
    for (struct td_field field; !graph->primary && td_next_field(&again, &field);)
        if (field.tag == TD_TAG(2, VARINT))
            graph->primary = (uint32_t)field.value;
    return !in.failed;
}

/* Ties the snapshot's clocks that are further from the timeline to one of that rank. */
static void link_snapshot(struct td_clock_graph *graph, struct snapshot snapshot, unsigned rank)
{
    const struct reading *readings = graph->readings.items, *anchor = NULL;
    for (size_t i = snapshot.first; i < snapshot.end; i++) {
        const struct clock *clock = readings[i].clock;
        if (clock->rank == rank && !clock->was_set_back &&
            (!anchor || clock->id == TD_PERFETTO_MONOTONIC))
            anchor = &readings[i];
    }
    for (size_t i = snapshot.first; anchor && i < snapshot.end; i++) {
        struct clock *clock = readings[i].clock;
        if (!clock->rank) {
            clock->rank = rank + 1;
            clock->next = anchor->clock;
        }
        if (clock->next == anchor->clock)
            TD_VEC_PUSH(graph->trace->heap, &clock->points) =
                (struct point){readings[i].ns, anchor->ns};
    }
}

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    return a->from != b->from ? TD_COMPARE(a->from, b->from) : TD_COMPARE(a->to, b->to);
}

static void order_points(struct clock *clock)
{
    TD_VEC_SORT(&clock->points, compare_points);
    /* These cannot be set, but two writers that read them at once can make it look so. */
    bool is_monotonic =
        clock->id >= TD_PERFETTO_MONOTONIC && clock->id <= TD_PERFETTO_MONOTONIC_RAW;
    for (size_t i = 1; !is_monotonic && i < clock->points.count; i++)
        clock->was_set_back |= clock->points.items[i].to < clock->points.items[i - 1].to;
}

/* The model has one reading of each clock: that of the first snapshot with the most of them. */
static void set_trace_clocks(const struct td_clock_graph *graph)
{
    static const enum td_clock ours[] = {
        [TD_PERFETTO_REALTIME] = TD_CLOCK_REALTIME,
        [TD_PERFETTO_REALTIME_COARSE] = TD_CLOCK_REALTIME_COARSE,
        [TD_PERFETTO_MONOTONIC] = TD_CLOCK_MONOTONIC,
        [TD_PERFETTO_MONOTONIC_COARSE] = TD_CLOCK_MONOTONIC_COARSE,
        [TD_PERFETTO_MONOTONIC_RAW] = TD_CLOCK_MONOTONIC_RAW,
        [TD_PERFETTO_BOOTTIME] = TD_CLOCK_BOOTTIME,
    };
    size_t most = 0;
    TD_VEC_EACH(snapshot, &graph->snapshots) {
        struct td_clocks clocks = {0};
        size_t count = 0;
        for (size_t i = snapshot->first; i < snapshot->end; i++) {
            const struct reading *reading = &graph->readings.items[i];
            if (reading->clock->id && reading->clock->id < G_N_ELEMENTS(ours)) {
                clocks.snapshot[ours[reading->clock->id]] = (uint64_t)reading->ns;
                count++;
            }
        }
        if (clocks.snapshot[TD_CLOCK_BOOTTIME] && count > most) {
            graph->trace->clocks = clocks;
            most = count;
        }
    }
}

void td_clock_graph_link(struct td_clock_graph *graph)
{
    if (!graph->primary)
        graph->primary = TD_PERFETTO_BOOTTIME;
    graph->timeline =
        find_clock(graph, 0, TD_PERFETTO_BOOTTIME) ? TD_PERFETTO_BOOTTIME : graph->primary;
    put_clock(graph, 0, graph->timeline)->rank = 1;
    for (unsigned rank = 1; rank <= MAX_STEPS; rank++) {
        TD_VEC_EACH(snapshot, &graph->snapshots)
            link_snapshot(graph, *snapshot, rank);
        TD_VEC_EACH(clock, &graph->clocks)
            if ((*clock)->rank == rank + 1)
                order_points(*clock);
    }
    set_trace_clocks(graph);
}

/* The service and the system's own data sources read the boot clock, whichever is the primary. */
uint32_t td_clock_graph_default(const struct td_clock_graph *graph, uint32_t kind)
{
    switch (kind) {
    case TD_PACKET_SERVICE_EVENT:
    case TD_PACKET_PROCESS_TREE:
    case TD_PACKET_PROCESS_STATS:
    case TD_PACKET_SYS_STATS:
    case TD_PACKET_PERF_SAMPLE:
    case TD_PACKET_PROFILE_PACKET:
        return graph->timeline;
    default:
        return graph->primary;
    }
}

/* By the last point that is not after `ns`, or else by the first. */
static int64_t step(const struct clock *clock, int64_t ns)
{
    const struct point *points = clock->points.items;
    const struct point *point =
        &points[TD_BISECT(i, clock->points.count - 1, points[i + 1].from <= ns)];
    return ns - point->from + point->to;
}

int64_t td_clock_graph_convert(const struct td_clock_graph *graph, uint32_t sequence,
                               uint32_t clock, uint64_t ns)
{
    if (ns > TD_MAX_TIME)
        return TD_NULL;
    int64_t time = (int64_t)ns;
    if (clock == graph->timeline)
        return time;
    const struct clock *at = find_clock(graph, sequence, clock);
    if (!at || !at->rank || at->was_set_back)
        return TD_NULL;
    for (; at->next; at = at->next) {
        time = step(at, time);
        if (time < 0 || time > TD_MAX_TIME)
            return TD_NULL;
    }
    return time;
}
