#include "codec/formats/perf/weights.h"

#include "codec/formats/perf/events.h"
#include "codec/formats/perf/owners.h"
#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"
#include "codec/metrics/stand_ins.h"

#include <glib.h>

struct key {
    int32_t event, life;
    int32_t callchain_id; /* 0 for none */
};

/* Sums lie all over the heap. Added in batches, their cache misses overlap. */
enum {
    MAX_PENDING = 1024,
};

struct td_perf_pending_weight {
    struct key key;
    int64_t period;
};

/* Most stacks are seen in one thread and event, so remembering that sum saves a look-up. */
struct td_perf_last_sum {
    int32_t event, life;
    struct td_weight *sum;
};

struct names {
    struct td_bytes process, thread;
};

struct event {
    struct td_bytes name, canonical_name, combined_name;
    bool is_time;
};

/* The sums on their way into the stack model. */
struct rollup {
    const struct td_perf_weights *weights;
    struct td_trace *trace;
    struct td_map names;           /* by life */
    struct td_stand_ins stand_ins; /* by the life of the main thread */
    TD_VEC(struct event) events;
};

struct td_perf_weights td_perf_weights_make(const struct td_perf_header *header,
                                            const struct td_perf_chains *chains,
                                            struct td_perf_threads *threads)
{
    return (struct td_perf_weights){
        .header = header,
        .chains = chains,
        .threads = threads,
        .sums = td_dict_make(chains->trace->heap, sizeof(struct td_weight))};
}

static struct td_weight *sum_of(struct td_perf_weights *weights, struct key key)
{
    struct td_perf_last_sum *last =
        &TD_VEC_AT(weights->chains->trace->heap, &weights->last_sums, (size_t)key.callchain_id);
    if (last->sum && last->event == key.event && last->life == key.life)
        return last->sum;
    struct td_weight *sum = td_dict_put(&weights->sums, td_bytes(&key, sizeof key), NULL);
    *last = (struct td_perf_last_sum){key.event, key.life, sum};
    return sum;
}

static const struct key *key_of(const struct td_weight *sum)
{
    return (const struct key *)td_dict_key(sum).data;
}

static void sum_pending(struct td_perf_weights *weights)
{
    struct td_heap *heap = weights->chains->trace->heap;
    TD_VEC_EACH(pending, &weights->pending) {
        td_weight_add(sum_of(weights, pending->key), (struct td_weight){pending->period, 1});
        td_perf_periods_add(&TD_VEC_AT(heap, &weights->periods, (size_t)pending->key.event),
                            pending->period);
    }
    weights->pending.count = 0;
}

static void add(struct td_perf_weights *weights, size_t event, int32_t life, int64_t callchain_id,
                int64_t period)
{
    TD_VEC_PUSH(weights->chains->trace->heap, &weights->pending) = (struct td_perf_pending_weight){
        {(int32_t)event, life, (int32_t)MAX(callchain_id, 0)}, MAX(period, 0)};
    if (weights->pending.count == MAX_PENDING)
        sum_pending(weights);
}

void td_perf_weights_add(struct td_perf_weights *weights, const struct td_perf_event *event,
                         int32_t pid, int32_t tid, int64_t callchain_id, int64_t period)
{
    add(weights, (size_t)(event - weights->header->events.items),
        td_perf_life_id(weights->threads, pid, tid), callchain_id, period);
}

/* Its event follows the header's. */
void td_perf_weights_add_wait(struct td_perf_weights *weights, int32_t life, int64_t callchain_id,
                              int64_t ns)
{
    add(weights, weights->header->events.count, life, callchain_id, ns);
}

static void name_events(struct rollup *rollup)
{
    struct td_trace *trace = rollup->trace;
    TD_VEC_EACH(event, &rollup->weights->header->events)
        TD_VEC_PUSH(trace->heap, &rollup->events) =
            (struct event){event->name.size ? event->name : td_str(TD_UNKNOWN_NAME),
                           event->canonical_name, event->combined_name, td_perf_is_clock(event)};
    TD_VEC_PUSH(trace->heap, &rollup->events) =
        (struct event){td_str("off-cpu"), td_str("off-cpu"), TD_NO_BYTES, true};

    struct td_dict names = td_dict_make(trace->heap, sizeof(size_t));
    struct td_dict canonical_names = td_dict_make(trace->heap, sizeof(size_t));
    TD_VEC_EACH(event, &rollup->events) {
        event->name = td_unique_event_name(&trace->arena, &names, event->name);
        event->canonical_name =
            td_unique_event_name(&trace->arena, &canonical_names, event->canonical_name);
    }
}

/* Events differ in their units, so a thread's work is its number of samples. */
static void choose_stand_ins(struct rollup *rollup)
{
    const struct td_perf_weights *weights = rollup->weights;
    const struct td_perf_life *lives = weights->threads->lives.items;
    size_t life_count = weights->threads->lives.count;
    double *work = td_heap_zeroed(rollup->trace->heap, life_count * sizeof *work);
    for (size_t i = 0; i < td_dict_count(&weights->sums); i++) {
        const struct td_weight *sum = td_dict_at(&weights->sums, i);
        work[key_of(sum)->life] += (double)sum->samples;
    }
    for (size_t i = 0; i < life_count; i++)
        if (work[i] > 0 && !lives[lives[i].process].name.size)
            td_stand_ins_add(&rollup->stand_ins, (uint64_t)lives[i].process,
                             td_perf_thread_name(rollup->trace, &lives[i]), work[i]);
    td_stand_ins_choose(&rollup->stand_ins);
}

static struct names names_of(struct rollup *rollup, int32_t life_id)
{
    struct names *names = td_map_put(&rollup->names, (uint32_t)life_id, 0);
    if (!names->process.data) {
        const struct td_perf_life *lives = rollup->weights->threads->lives.items;
        const struct td_perf_life *life = &lives[life_id];
        names->process = td_perf_process_name(rollup->trace, &lives[life->process]);
        if (td_bytes_is(names->process, TD_UNKNOWN_NAME))
            names->process = td_stand_in(&rollup->stand_ins, (uint64_t)life->process);
        names->thread = td_perf_thread_name(rollup->trace, life);
    }
    return *names;
}

static void add_sum_as(struct rollup *rollup, const struct td_weight *sum,
                       const struct event *event)
{
    const struct key *key = key_of(sum);
    struct names names = names_of(rollup, key->life);
    td_metrics_add_period(rollup->trace, event->canonical_name, event->is_time, names.process,
                          sum->period, sum->samples);
    td_stacks_add_samples(
        td_stacks_of(rollup->trace),
        (struct td_sampled_stack){TD_RECORDER_PERF, event->name, names.process, names.thread,
                                  key->callchain_id ? key->callchain_id : TD_NULL, *sum});
}

static void add_sum(struct rollup *rollup, const struct td_weight *sum)
{
    const struct event *event = &rollup->events.items[key_of(sum)->event];
    add_sum_as(rollup, sum, event);
    if (event->combined_name.size)
        add_sum_as(
            rollup, sum,
            &(struct event){.name = event->combined_name, .canonical_name = event->combined_name});
}

bool td_perf_weights_write(struct td_perf_weights *weights, struct td_error *err)
{
    struct td_trace *trace = weights->chains->trace;
    struct rollup rollup = {.weights = weights,
                            .trace = trace,
                            .stand_ins = td_stand_ins_make(trace->heap),
                            .names = td_map_make(trace->heap, sizeof(struct names))};
    sum_pending(weights);
    for (size_t i = 0; i < MIN(weights->periods.count, weights->header->events.count); i++)
        td_perf_periods_check(trace, &weights->header->events.items[i], &weights->periods.items[i]);
    name_events(&rollup);
    choose_stand_ins(&rollup);
    for (size_t i = 0; i < td_dict_count(&weights->sums); i++) {
        add_sum(&rollup, td_dict_at(&weights->sums, i));
        if (i % TD_BLOCK_ROWS == 0 && !td_trace_check(trace, 0, err))
            return false;
    }
    return true;
}
