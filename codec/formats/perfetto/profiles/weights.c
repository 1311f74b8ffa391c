#include "codec/formats/perfetto/profiles/weights.h"

#include "codec/core/owners.h"
#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"
#include "codec/metrics/stand_ins.h"
#include "codec/model/stacks/stacks.h"
#include "codec/model/totals.h"

#include <glib.h>

/* It has no padding, since it is a dictionary's key. */
struct key {
    const struct td_sampler *sampler;
    const struct td_process *process; /* both are NULL for the idle task */
    const struct td_thread *thread;
    int64_t callchain_id;
};

struct rollup {
    struct td_trace *trace;
    struct td_dict sums;    /* struct key -> struct td_weight */
    struct td_dict threads; /* pid and tid -> the name of their last owner */
    struct td_stand_ins stand_ins;
    struct td_arena scratch; /* for the names of one sum */
};

static int by_time(const void *left, const void *right)
{
    const struct td_taken_sample *a = left, *b = right;
    return a->ts != b->ts ? TD_COMPARE(a->ts, b->ts) : TD_COMPARE(a->position, b->position);
}

/* Whether there was no time for another sample between two, at the rate that was asked for. */
static bool are_neighbours(const struct td_taken_sample *before,
                           const struct td_taken_sample *after)
{
    int64_t frequency = after->sampler->timebase.row.frequency;
    return frequency != TD_NULL && (double)(after->ts - before->ts) * (double)frequency < 1.5e9;
}

/* The count runs on through idle time and through samples that were left out. So its growth is a
 * sample's period only if the sample before it on that CPU is known. */
static int64_t period_of(struct td_trace *trace, const struct td_taken_sample *before,
                         const struct td_taken_sample *sample)
{
    struct td_sampler *sampler = sample->sampler;
    if (sampler->timebase.fixed_period != TD_NULL)
        return sampler->timebase.fixed_period;
    bool follows = before && (!sampler->may_lack_samples || are_neighbours(before, sample));
    int64_t period = follows ? td_growth(before->count, sample->count) : TD_NULL;
    if (period == TD_NULL)
        td_trace_count(trace, TD_Q_MISSING_VALUES, "period of a perf sample", 1);
    else if (sampler->may_lack_samples)
        td_trace_count(trace, TD_Q_ESTIMATED_VALUES, "period of a perf sample", 1);
    sampler->lacks_periods |= period == TD_NULL && (before || sampler->may_lack_samples);
    return period;
}

/* They are in time order. */
static void weigh(struct td_trace *trace, td_taken_samples *samples)
{
    struct td_map latest = td_map_make(trace->heap, sizeof(const struct td_taken_sample *));
    TD_VEC_EACH(sample, samples) {
        const struct td_taken_sample **before =
            td_map_put(&latest, (uintptr_t)sample->sampler, sample->cpu);
        if (!sample->is_out_of_scope)
            sample->period = period_of(trace, *before, sample);
        *before = sample;
    }
}

static struct td_bytes thread_name(const struct td_thread *thread)
{
    return thread ? thread->name : td_str("swapper");
}

static void add_sample(struct rollup *rollup, const struct td_taken_sample *sample)
{
    struct td_trace *trace = rollup->trace;
    int64_t event = sample->sampler->timebase.row.event_type_id;
    td_samples_add(trace, &(struct td_sample_row){.ts = sample->ts,
                                                  .tid = sample->tid,
                                                  .pid = sample->pid,
                                                  .cpu = sample->cpu,
                                                  .event_type_id = event ? event : TD_NULL,
                                                  .event_count = sample->period,
                                                  .callchain_id = sample->callchain_id,
                                                  .thread_state = TD_NULL,
                                                  .clock_shift = TD_NULL});
    struct key key = {.sampler = sample->sampler, .callchain_id = sample->callchain_id};
    if (sample->pid) {
        struct td_thread *thread = td_tasks_thread_at(trace->tasks, sample->tid, sample->ts);
        td_owners_claim(trace, thread, sample->pid, TD_BY_PERF, sample->ts);
        key.thread = thread;
        key.process = td_tasks_process_at(trace->tasks, sample->pid, sample->ts);
    }
    int32_t ids[] = {sample->pid, sample->tid};
    *(struct td_bytes *)td_dict_put(&rollup->threads, td_bytes(ids, sizeof ids), NULL) =
        thread_name(key.thread);
    td_weight_add(td_dict_put(&rollup->sums, td_bytes(&key, sizeof key), NULL),
                  (struct td_weight){MAX(sample->period, 0), 1});
}

static const struct key *key_of(const struct td_weight *sum)
{
    return (const struct key *)td_dict_key(sum).data;
}

static struct td_bytes stable_name(struct td_arena *arena, struct td_bytes name,
                                   const struct key *key, const struct td_thread *thread)
{
    return td_stable_name(arena, name, key->process ? key->process->main->tid : 0,
                          thread ? thread->tid : 0);
}

static void choose_stand_ins(struct rollup *rollup)
{
    struct td_arena *arena = &rollup->scratch;
    for (size_t i = 0; i < td_dict_count(&rollup->sums) && !td_heap_exceeded(arena->heap, 0); i++) {
        const struct td_weight *sum = td_dict_at(&rollup->sums, i);
        const struct key *key = key_of(sum);
        if (key->process && !td_process_name(key->process).size)
            td_stand_ins_add(&rollup->stand_ins, key->process->main->index,
                             stable_name(arena, key->thread->name, key, key->thread),
                             (double)sum->samples);
        td_arena_reset(arena);
    }
    td_stand_ins_choose(&rollup->stand_ins);
}

static void add_sum(struct rollup *rollup, const struct td_weight *sum)
{
    struct td_arena *arena = &rollup->scratch;
    td_arena_reset(arena);
    const struct key *key = key_of(sum);
    const struct td_timebase *timebase = &key->sampler->timebase;
    struct td_bytes thread = stable_name(arena, thread_name(key->thread), key, key->thread);
    struct td_bytes process = thread;
    if (key->process) {
        struct td_bytes name = td_process_name(key->process);
        process = name.size ? stable_name(arena, name, key, NULL)
                            : td_stand_in(&rollup->stand_ins, key->process->main->index);
    }
    if (!key->sampler->lacks_periods)
        td_metrics_add_period(rollup->trace, timebase->row.canonical_name, timebase->is_time,
                              process, sum->period, sum->samples);
    td_stacks_add_samples(td_stacks_of(rollup->trace),
                          (struct td_sampled_stack){TD_RECORDER_PERF, timebase->row.name, process,
                                                    thread, key->callchain_id, *sum});
}

static void write_threads(const struct rollup *rollup)
{
    int64_t id = 0;
    for (size_t i = 0; i < td_dict_count(&rollup->threads); i++) {
        const struct td_bytes *name = td_dict_at(&rollup->threads, i);
        const int32_t *ids = (const int32_t *)td_dict_key(name).data;
        if (name->size)
            td_samples_add_thread(rollup->trace, id++, ids[0], ids[1], *name);
    }
}

bool td_taken_samples_write(struct td_trace *trace, td_taken_samples *samples, struct td_error *err)
{
    struct rollup rollup = {trace, td_dict_make(trace->heap, sizeof(struct td_weight)),
                            td_dict_make(trace->heap, sizeof(struct td_bytes)),
                            td_stand_ins_make(trace->heap), td_arena_make(trace->heap)};
    TD_VEC_SORT(samples, by_time); /* the file has them as they were unwound */
    weigh(trace, samples);
    for (size_t i = 0; i < samples->count; i++) {
        if (!samples->items[i].is_out_of_scope)
            add_sample(&rollup, &samples->items[i]);
        if (i % TD_BLOCK_ROWS == 0 && !td_trace_check(trace, 0, err))
            return false;
    }
    write_threads(&rollup);
    choose_stand_ins(&rollup);
    for (size_t i = 0; i < td_dict_count(&rollup.sums); i++) {
        add_sum(&rollup, td_dict_at(&rollup.sums, i));
        if (!td_trace_check(trace, 0, err))
            return false;
    }
    return true;
}
