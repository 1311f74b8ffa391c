#include "codec/formats/perf/order.h"

#include "codec/formats/perf/sample.h"

#include <glib.h>

enum {
    /* For files without rounds. Far more than a recorder's buffers hold between two reads. */
    MAX_HELD_BYTES = 128 << 20,
};

struct td_perf_held {
    struct td_perf_record record;
    uint64_t arrival;
    void *copy; /* of a transient body */
};

struct td_perf_order td_perf_order_make(struct td_perf_records *records)
{
    const struct td_perf_header *header = records->header;
    return (struct td_perf_order){.records = records,
                                  .parts = header->has_parts ? td_perf_parts_open(records) : NULL,
                                  .by_time = header->dialect == TD_PERF_LINUX &&
                                             header->events.items[0].sample_id_all};
}

void td_perf_order_close(struct td_perf_order *order)
{
    g_clear_pointer(&order->parts, td_perf_parts_close);
}

static bool read_record(struct td_perf_order *order, struct td_perf_record *out)
{
    return order->parts ? td_perf_parts_next(order->parts, out)
                        : td_perf_records_next(order->records, out);
}

static int compare_held(const void *left, const void *right)
{
    const struct td_perf_held *a = left, *b = right;
    return a->record.time != b->record.time ? TD_COMPARE(a->record.time, b->record.time)
                                            : TD_COMPARE(a->arrival, b->arrival);
}

static size_t cost_of(const struct td_perf_held *held)
{
    return sizeof *held + (held->copy ? held->record.body.left : 0);
}

static void hold(struct td_perf_order *order, const struct td_perf_record *record)
{
    struct td_heap *heap = order->records->trace->heap;
    struct td_perf_held held = {*record, order->arrivals++, NULL};
    if (record->transient) {
        held.copy = td_heap_resize(heap, NULL, record->body.left);
        held.record.body.at = memcpy(held.copy, record->body.at, record->body.left);
    }
    TD_VEC_PUSH(heap, &order->held) = held;
    order->held_bytes += cost_of(&held);
    order->shuffled |= record->time < order->latest;
    order->latest = MAX(order->latest, record->time);
}

static void sort_held(struct td_perf_order *order)
{
    if (order->shuffled)
        TD_VEC_SORT(&order->held, compare_held);
    order->shuffled = false;
}

static void release_until(struct td_perf_order *order, uint64_t time)
{
    sort_held(order);
    while (order->ready < order->held.count && order->held.items[order->ready].record.time <= time)
        order->ready++;
}

static void release_older_half(struct td_perf_order *order)
{
    sort_held(order);
    order->ready = (order->held.count + 1) / 2;
}

static void take_ready(struct td_perf_order *order, struct td_perf_record *out)
{
    struct td_perf_held *items = order->held.items, *held = &items[order->next++];
    *out = held->record;
    order->lent = held->copy;
    order->held_bytes -= cost_of(held);
    if (order->next < order->ready)
        return;
    order->held.count -= order->ready;
    memmove(items, items + order->ready, order->held.count * sizeof *items);
    order->next = order->ready = 0;
}

bool td_perf_order_next(struct td_perf_order *order, struct td_perf_record *out)
{
    struct td_perf_records *records = order->records;
    if (!order->by_time)
        return read_record(order, out);
    if (order->lent)
        td_heap_release(records->trace->heap, g_steal_pointer(&order->lent));

    while (!order->ready) {
        if (order->ended || records->error.code != TD_OK)
            return false;
        if (!read_record(order, out)) {
            order->ended = true;
            release_until(order, UINT64_MAX);
        } else if (out->type == TD_PERF_FINISHED_ROUND) {
            /* Every buffer has been read once more, so none still holds anything this old. */
            release_until(order, order->latest_at_last_round);
            order->latest_at_last_round = order->latest;
        } else if ((out->time = td_perf_record_time(records->header, out))) {
            hold(order, out);
            if (order->held_bytes > MAX_HELD_BYTES)
                release_older_half(order);
        } else {
            return true; /* the recorder made it up, to describe what was there before */
        }
    }
    take_ready(order, out);
    /* A long run of held records passes no checkpoint of the walk. */
    return records->error.code == TD_OK &&
           (order->next % 1024 != 1023 || td_trace_check(records->trace, 0, &records->error));
}
